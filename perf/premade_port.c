#include "perf/premade_port.h"

#include "dataplane/wire/record.h"
#include "drivers/source/generator/orders.h"

#define ROUND_BYTES (8 * MIB)
#define TRANSACTION_ROWS 10
#define FIRST_WALL (1800000000 * SECOND)
#define COMMIT_SPACING_NS (37 * MICROSECOND)

struct premade_port {
    struct port_queue queue;
    struct premade_settings settings;
    struct protection *sealing;
    struct protection *opening; /* of acks */
    struct buffer stream;       /* what is not in packets yet */
    uint64_t rows_made;
    uint64_t bytes_packed;
    uint64_t packets_made;

    uint8_t *memory;
    size_t stride;
    VECTOR(struct datagram) round;
    size_t given;
    uint64_t bytes_given;
    uint64_t credit_limit;
    uint8_t ack[MTU_MIN + BYTES_PADDING];
};

static size_t overhead(const struct premade_port *self)
{
    return DATA_HEADER_SIZE + (self->sealing != NULL ? CIPHER_TAG_SIZE : 0);
}

static void put_record(struct premade_port *self, uint8_t *head, size_t head_size, enum record_kind kind,
                       uint32_t table, struct slice body)
{
    record_write_header(head, head_size + body.length, kind, TABLE_SLOT(table));
    buffer_append(&self->stream, head, head_size);
    buffer_append(&self->stream, body.data, body.length);
}

static void bind_tables(struct premade_port *self)
{
    struct layout layout = *workload_layout(self->settings.workload);
    for (layout.table = 0; layout.table < self->settings.tables; layout.table++) {
        struct buffer body = {0};
        struct codec codec = codec_writer(&body);
        uint8_t head[RECORD_HEADER_SIZE];
        layout.topic = text_format("table_%u", layout.table);
        layout_code(&codec, &layout);
        put_record(self, head, sizeof head, RECORD_BIND, layout.table, buffer_slice(&body));
        free(layout.topic);
        buffer_free(&body);
    }
}

static void make_rows(struct premade_port *self)
{
    while (self->stream.length < ROUND_BYTES && self->rows_made < self->settings.rows) {
        uint64_t number = self->rows_made++;
        uint8_t head[CHANGE_HEADER_SIZE];
        record_write_time(head,
                          timestamp_at(FIRST_WALL + (int64_t)(number / TRANSACTION_ROWS) * COMMIT_SPACING_NS,
                                       2 + 2 * (number % TRANSACTION_ROWS)));
        put_record(self, head, sizeof head, RECORD_NEW_ROW,
                   (uint32_t)(scramble(~number) % self->settings.tables),
                   workload_row(self->settings.workload, number));
    }
}

static void make_round(struct premade_port *self)
{
    int64_t reading_ns = stopwatch_read_ns(self->settings.stopwatch);
    make_rows(self);
    self->round.count = self->given = 0;
    struct slice rest = buffer_slice(&self->stream);
    for (uint8_t *datagram = self->memory; rest.length > 0; datagram += self->stride) {
        size_t length = LESSER(rest.length, self->queue.payload_max - overhead(self));
        size_t header_size = packet_write(&(struct packet){.kind = PACKET_DATA,
                                                           .session = PREMADE_SESSION,
                                                           .number = ++self->packets_made,
                                                           .offset = self->bytes_packed},
                                          datagram);
        memcpy(datagram + header_size, rest.data, length);
        *VECTOR_PUSH(self->round) = (struct datagram){
            .data = datagram, .length = protection_seal(self->sealing, datagram, header_size + length)};
        self->bytes_packed += length;
        rest = slice_after(rest, length);
    }
    self->stream.length = 0;
    stopwatch_rewind(self->settings.stopwatch, reading_ns);
}

static unsigned port_receive(struct port_queue *queue, struct datagram *datagrams)
{
    struct premade_port *self = (struct premade_port *)queue;
    if (self->given == self->round.count && self->rows_made < self->settings.rows)
        make_round(self);
    unsigned count = 0;
    for (; count < PORT_BURST && self->given < self->round.count; count++) {
        uint64_t end = self->bytes_given + self->round.items[self->given].length - overhead(self);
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
    if (settings.secret != NULL) {
        self->sealing = protection_create(settings.secret, 0, PACKET_DATA, GENERATION_BITS);
        self->opening = protection_create(settings.secret, 0, PACKET_ACK, GENERATION_BITS);
    }
    bind_tables(self);
    self->stride = (settings.mtu / BYTES_PADDING + 2) * BYTES_PADDING;
    self->memory = memory_aligned(BYTES_PADDING, 2 * (ROUND_BYTES + self->stream.length));
    return &self->queue;
}

void premade_port_destroy(struct port_queue *queue)
{
    struct premade_port *self = (struct premade_port *)queue;
    protection_destroy(self->sealing);
    protection_destroy(self->opening);
    buffer_free(&self->stream);
    VECTOR_FREE(self->round);
    free(self->memory);
    free(self);
}
