#include "perf/premade_port.h"

#include "perf/premade_stream.h"

#define ROUND_BYTES (8 * MIB)

struct premade_port {
    struct port_queue queue;
    struct premade_settings settings;
    struct premade_stream stream;
    struct protection *opening; /* of acks */
    uint64_t rows_made;

    uint8_t *memory;
    size_t stride;
    VECTOR(struct datagram) round;
    size_t given;
    uint64_t bytes_given;
    uint64_t credit_limit;
    uint8_t ack[MTU_MIN + BYTES_PADDING];
};

static void make_round(struct premade_port *self)
{
    int64_t reading_ns = stopwatch_read_ns(self->settings.stopwatch);
    while (premade_stream_waiting(&self->stream) < ROUND_BYTES && self->rows_made < self->settings.rows)
        premade_stream_add_row(&self->stream, self->rows_made++);
    self->round.count = self->given = 0;
    for (uint8_t *datagram = self->memory; premade_stream_waiting(&self->stream) > 0;
         datagram += self->stride)
        *VECTOR_PUSH(self->round) = (struct datagram){
            .data = datagram,
            .length = premade_stream_pack(&self->stream, datagram, self->queue.payload_max)};
    stopwatch_rewind(self->settings.stopwatch, reading_ns);
}

static unsigned port_receive(struct port_queue *queue, struct datagram *datagrams)
{
    struct premade_port *self = (struct premade_port *)queue;
    if (self->given == self->round.count && self->rows_made < self->settings.rows)
        make_round(self);
    unsigned count = 0;
    for (; count < PORT_BURST && self->given < self->round.count; count++) {
        uint64_t end = self->bytes_given + self->round.items[self->given].length -
                       premade_stream_overhead(&self->stream);
        if (end > self->credit_limit)
            break;
        self->bytes_given = end;
        datagrams[count] = self->round.items[self->given++];
    }
    return count;
}

static uint8_t *port_prepare(struct port_queue *queue)
{
    return ((struct premade_port *)queue)->ack;
}

static void port_send(struct port_queue *queue, const struct endpoint *to, size_t length)
{
    (void)to;
    struct premade_port *self = (struct premade_port *)queue;
    struct packet ack;
    INVARIANT(protection_open(self->opening, self->ack, length, &ack) == OPENING_DONE);
    self->credit_limit = ack.credit_limit;
}

static bool port_flush(struct port_queue *queue)
{
    (void)queue;
    return true;
}

struct port_queue *premade_port_create(struct premade_settings settings)
{
    struct premade_port *self = NEW(struct premade_port);
    self->queue = (struct port_queue){.receive = port_receive,
                                      .prepare = port_prepare,
                                      .send = port_send,
                                      .flush = port_flush,
                                      .payload_max = settings.mtu - IP_UDP_HEADERS_SIZE,
                                      .descriptor = -1};
    self->settings = settings;
    self->credit_limit = settings.window;
    if (settings.secret != NULL)
        self->opening = protection_create(settings.secret, 0, PACKET_ACK, GENERATION_BITS);
    premade_stream_init(&self->stream, settings.workload, PREMADE_SESSION, settings.tables, settings.secret);
    self->stride = (settings.mtu / BYTES_PADDING + 2) * BYTES_PADDING;
    self->memory = memory_aligned(BYTES_PADDING, 2 * (ROUND_BYTES + premade_stream_waiting(&self->stream)));
    return &self->queue;
}

void premade_port_destroy(struct port_queue *queue)
{
    struct premade_port *self = (struct premade_port *)queue;
    protection_destroy(self->opening);
    premade_stream_free(&self->stream);
    VECTOR_FREE(self->round);
    free(self->memory);
    free(self);
}
