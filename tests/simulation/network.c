#include "tests/simulation/network.h"

#include <inttypes.h>

#include "dataplane/wire/packet.h"

#define LOOPBACK 0x7f000001
#define FIRST_PORT 7000

static struct stream_watch *watch_of(struct fake_port *self, const uint8_t *datagram)
{
    uint16_t core = load_le16(datagram + 2);
    uint32_t session = load_le32(datagram + 4);
    for (size_t index = self->streams.count; index-- > 0;)
        if (self->streams.items[index].session == session && self->streams.items[index].core == core)
            return &self->streams.items[index];
    struct stream_watch *watch = VECTOR_PUSH(self->streams);
    *watch = (struct stream_watch){session, core, 0, self->network->window};
    return watch;
}

/* A key belongs to one session, core and direction, and the packet's number is its nonce. */
static void inspect_sent(struct fake_port *self, struct slice datagram)
{
    struct stream_watch *watch = watch_of(self, datagram.data);
    uint64_t number = load_le64(datagram.data + PACKET_NUMBER_OFFSET);
    REQUIRE(datagram.length <= self->queue.payload_max, "a packet of %zu bytes is too long", datagram.length);
    REQUIRE(number > watch->last_number, "session %u, core %u: packet number %" PRIu64 " is used again",
            watch->session, watch->core, number);
    watch->last_number = number;
    if (self->network->scenario->remote) {
        REQUIRE(memmem(datagram.data, datagram.length, TAG_COLUMN, strlen(TAG_COLUMN)) == NULL,
                "a column's name travels in the clear");
        world.tallies[SEEN_ENCRYPTED_PACKETS]++;
        return;
    }
    struct packet packet;
    REQUIRE(packet_parse(&packet, datagram), "a malformed packet is sent");
    REQUIRE(packet.kind != PACKET_DATA || packet.offset + packet.bytes.length <= watch->credit_limit,
            "session %u, core %u: bytes are sent beyond the credit", watch->session, watch->core);
}

static void note_credit(struct fake_port *self, struct slice datagram)
{
    struct packet packet;
    if (self->network->scenario->remote || !packet_parse(&packet, datagram) || packet.kind != PACKET_ACK)
        return;
    struct stream_watch *watch = watch_of(self, datagram.data);
    watch->credit_limit = GREATER(watch->credit_limit, packet.credit_limit);
}

static void free_handed(struct fake_port *self)
{
    while (self->handed_count > 0)
        free(self->handed[--self->handed_count].data);
}

static unsigned receive(struct port_queue *queue, struct datagram *datagrams)
{
    struct fake_port *self = (struct fake_port *)queue;
    free_handed(self);
    while (self->handed_count < PORT_BURST && fake_port_due(self) <= world.now_ns) {
        struct flight flight = self->arriving.items[--self->arriving.count];
        note_credit(self, slice_of(flight.data, flight.length));
        datagrams[self->handed_count] =
            (struct datagram){.from = flight.from, .data = flight.data, .length = flight.length};
        self->handed[self->handed_count++] = flight;
    }
    return self->handed_count;
}

static uint8_t *prepare(struct port_queue *queue)
{
    struct fake_port *self = (struct fake_port *)queue;
    return world.now_ns < self->full_until_ns ? NULL : self->prepared;
}

static void launch(struct fake_port *self, struct fake_port *target, size_t length)
{
    const struct scenario *scenario = self->network->scenario;
    struct flight flight = {.due_ns = world.now_ns + scenario->network_latency_ns,
                            .from = fake_port_endpoint(self),
                            .data = memcpy(memory_zeroed(length + BYTES_PADDING, 1), self->prepared, length),
                            .length = length};
    if (strikes(FAULT_PACKET_DELAYED))
        flight.due_ns += draw_scaled(10 * MICROSECOND, 500 * MILLISECOND);
    if (strikes(FAULT_PACKET_DAMAGED)) {
        size_t bit = draw_below(8 * length);
        flight.data[bit / 8] ^= 1U << bit % 8;
    }
    size_t place = target->arriving.count;
    (void)VECTOR_PUSH(target->arriving);
    for (; place > 0 && target->arriving.items[place - 1].due_ns <= flight.due_ns; place--)
        target->arriving.items[place] = target->arriving.items[place - 1];
    target->arriving.items[place] = flight;
}

static void send_prepared(struct port_queue *queue, const struct endpoint *to, size_t length)
{
    struct fake_port *self = (struct fake_port *)queue;
    size_t index = (size_t)to->port - FIRST_PORT;
    REQUIRE(index < COUNT_OF(self->network->ports), "a packet is sent to port %u, which is nobody's",
            to->port);
    struct fake_port *target = &self->network->ports[index];
    inspect_sent(self, slice_of(self->prepared, length));
    trace(bytes_hash(self->prepared, length, index));
    if (strikes(FAULT_PORT_FULL))
        self->full_until_ns = world.now_ns + draw_scaled(MICROSECOND, MILLISECOND);
    if (world.now_ns < self->mute_until_ns || world.now_ns < target->deaf_until_ns ||
        length > self->longest_carried || strikes(FAULT_PACKET_LOST))
        return;
    launch(self, target, length);
    if (strikes(FAULT_PACKET_DOUBLED))
        launch(self, target, length);
}

static bool flush(struct port_queue *queue)
{
    return world.now_ns >= ((struct fake_port *)queue)->full_until_ns;
}

void network_init(struct network *self, const struct scenario *scenario)
{
    *self = (struct network){.scenario = scenario};
    for (struct fake_port *port = self->ports; port < self->ports + COUNT_OF(self->ports); port++) {
        /* Only data packets can be made smaller than the least MTU. */
        bool sends_acks = port < self->ports + SIMULATED_CORES_MAX;
        size_t payload_max =
            GREATER(scenario->datagram_max, sends_acks || scenario->remote ? PAYLOAD_LEAST : 0);
        port->queue = (struct port_queue){.receive = receive,
                                          .prepare = prepare,
                                          .send = send_prepared,
                                          .flush = flush,
                                          .payload_max = payload_max,
                                          .descriptor = -1,
                                          .wakes_reader = true};
        port->network = self;
        port->longest_carried = payload_max;
        port->prepared = memory_resize(NULL, payload_max);
    }
}

void network_clear(struct network *self)
{
    for (struct fake_port *port = self->ports; port < self->ports + COUNT_OF(self->ports); port++) {
        VECTOR_EACH (flight, port->arriving)
            free(flight->data);
        VECTOR_FREE(port->arriving);
    }
}

void network_free(struct network *self)
{
    network_clear(self);
    for (struct fake_port *port = self->ports; port < self->ports + COUNT_OF(self->ports); port++) {
        free_handed(port);
        free(port->prepared);
        VECTOR_FREE(port->streams);
    }
}

struct port_queue *fake_port_open(struct fake_port *self)
{
    VECTOR_FREE(self->streams);
    return &self->queue;
}

struct endpoint fake_port_endpoint(const struct fake_port *self)
{
    return (struct endpoint){.address = LOOPBACK,
                             .port = (uint16_t)(FIRST_PORT + (self - self->network->ports))};
}
