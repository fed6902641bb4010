#include "perf/premade_stream.h"

#include "dataplane/wire/record.h"
#include "drivers/source/generator/orders.h"

#define TRANSACTION_ROWS 10
#define FIRST_WALL (1800000000 * SECOND)
#define COMMIT_SPACING_NS (37 * MICROSECOND)

static void put_record(struct premade_stream *self, uint8_t *head, size_t head_size, enum record_kind kind,
                       uint32_t table, struct slice body)
{
    if (premade_stream_waiting(self) == 0)
        self->bytes.length = self->taken = 0;
    record_write_header(head, head_size + body.length, kind, TABLE_SLOT(table));
    buffer_append(&self->bytes, head, head_size);
    buffer_append(&self->bytes, body.data, body.length);
}

void premade_stream_init(struct premade_stream *self, struct workload *workload, uint32_t session,
                         uint32_t tables, const uint8_t *secret)
{
    *self = (struct premade_stream){.workload = workload, .session = session, .tables = tables};
    if (secret != NULL)
        self->sealing = protection_create(secret, 0, PACKET_DATA, GENERATION_BITS);
    struct layout layout = *workload_layout(workload);
    for (layout.table = 0; layout.table < tables; layout.table++) {
        struct buffer body = {0};
        struct codec codec = codec_writer(&body);
        uint8_t head[RECORD_HEADER_SIZE];
        layout.topic = text_format("table_%u", layout.table);
        layout_code_typed(&codec, &layout);
        put_record(self, head, sizeof head, RECORD_BIND, layout.table, buffer_slice(&body));
        free(layout.topic);
        buffer_free(&body);
    }
}

void premade_stream_free(struct premade_stream *self)
{
    protection_destroy(self->sealing);
    buffer_free(&self->bytes);
}

void premade_stream_add_row(struct premade_stream *self, uint64_t number)
{
    uint8_t head[CHANGE_HEADER_SIZE];
    record_write_time(head,
                      timestamp_at(FIRST_WALL + (int64_t)(number / TRANSACTION_ROWS) * COMMIT_SPACING_NS,
                                   2 + 2 * (number % TRANSACTION_ROWS)));
    put_record(self, head, sizeof head, RECORD_NEW_ROW, (uint32_t)(scramble(~number) % self->tables),
               workload_row(self->workload, number));
}

size_t premade_stream_overhead(const struct premade_stream *self)
{
    return DATA_HEADER_SIZE + (self->sealing != NULL ? CIPHER_TAG_SIZE : 0);
}

struct slice premade_stream_take(struct premade_stream *self, size_t most)
{
    struct slice taken = slice_of(self->bytes.data + self->taken, LESSER(premade_stream_waiting(self), most));
    self->taken += taken.length;
    self->offset += taken.length;
    return taken;
}

size_t premade_stream_pack(struct premade_stream *self, uint8_t *datagram, size_t datagram_max)
{
    size_t header_size = packet_write(
        &(struct packet){
            .kind = PACKET_DATA, .session = self->session, .number = ++self->packets, .offset = self->offset},
        datagram);
    struct slice bytes = premade_stream_take(self, datagram_max - premade_stream_overhead(self));
    memcpy(datagram + header_size, bytes.data, bytes.length);
    return protection_seal(self->sealing, datagram, header_size + bytes.length);
}
