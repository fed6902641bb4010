/* One source's stream on one core: from ordered bytes to whole records, for its decoder. */
#pragma once

#include <sys/queue.h>

#include "dataplane/aggregator/decoder.h"
#include "dataplane/wire/receiver.h"

/* What a core's streams share. All zeros is ready. */
struct stream_commons {
    const struct stream *assembling; /* the one stream that may hold a record larger than its window */
    struct workspace workspace;
};

struct stream {
    struct receiver receiver;
    struct decoder decoder;
    struct stream_commons *commons;
    struct buffer partial; /* a record that came in pieces */
    bool failed;
    bool is_ready; /* it has kept bytes or owes an ack, and so is in its core's list */
    TAILQ_ENTRY(stream) among_ready;
};

struct stream *stream_create(const struct command *open, struct feed_writer *writer,
                             struct stream_commons *commons);
/* Drops its partial record and its open chunks. */
void stream_destroy(struct stream *self);

/* Takes the stream's next bytes, and returns how many. Fewer than all is back-pressure. */
size_t stream_consume(struct stream *self, struct slice bytes);
