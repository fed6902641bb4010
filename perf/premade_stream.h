/* What a relay would send of a workload's rows: first as a stream's bytes, then as packets. */
#pragma once

#include "dataplane/wire/protection.h"
#include "perf/workload.h"

struct premade_stream {
    struct workload *workload;
    uint32_t session;
    uint32_t tables;            /* each row goes to one at random */
    struct protection *sealing; /* NULL for no encryption */
    struct buffer bytes;        /* those from `taken` on are not in packets yet */
    size_t taken;
    uint64_t offset;
    uint64_t packets;
};

/* It starts with the records that bind its tables. */
void premade_stream_init(struct premade_stream *self, struct workload *workload, uint32_t session,
                         uint32_t tables, const uint8_t *secret);
void premade_stream_free(struct premade_stream *self);

/* Numbers must rise. */
void premade_stream_add_row(struct premade_stream *self, uint64_t number);
/* What a packet has besides bytes of the stream. */
size_t premade_stream_overhead(const struct premade_stream *self);
/* These two take waiting bytes: up to `most` as they are, or as one packet, whose length is returned. */
struct slice premade_stream_take(struct premade_stream *self, size_t most);
size_t premade_stream_pack(struct premade_stream *self, uint8_t *datagram, size_t datagram_max);

static inline size_t premade_stream_waiting(const struct premade_stream *self)
{
    return self->bytes.length - self->taken;
}
