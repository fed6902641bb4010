/* One source's stream on one core: from ordered bytes to rows in outlets. */
#pragma once

#include "dataplane/aggregator/feed_writer.h"
#include "dataplane/format/json/row_csv.h"
#include "dataplane/format/json/row_quick.h"
#include "dataplane/wire/receiver.h"

/* What a core's streams share. */
struct workbench {
    struct row_encoder encoder;
    struct quick_writers quick;
    struct value before[COLUMNS_MAX];
    struct value after[COLUMNS_MAX];
    struct buffer unescaped;
    struct buffer reshaped;
    const struct stream *assembling; /* the one stream that may hold a record larger than its window */
    uint64_t rows;
    uint64_t bytes;
};

static inline void workbench_count(struct workbench *bench, size_t row_length)
{
    bench->rows++;
    bench->bytes += row_length;
}

struct chunk {
    struct outlet outlet;
    struct batch batch;
    uint64_t number;
    int64_t wall;
};

struct slot {
    struct plan *plan;
    struct outlet *outlet;
    struct chunk *chunk;  /* in a lane's slot, while a chunk is open */
    struct csv_plan *csv; /* NULL for JSON */
    bool is_bare;
    bool is_direct; /* its rows are wrapped JSON of a bounded length, so they can be written in place */
};

struct stream {
    struct receiver receiver;
    struct feed_writer *writer;
    struct workbench *bench;
    char *source_name;
    VECTOR(struct slot) slots;
    struct buffer partial; /* a record that came in pieces */
    struct stream_progress progress;
    bool failed;
};

struct stream *stream_create(const struct command *open, struct feed_writer *writer, struct workbench *bench);
/* Drops its partial record and its open chunks. */
void stream_destroy(struct stream *self);

/* Takes the stream's next bytes, and returns how many. Fewer than all is back-pressure. */
size_t stream_consume(struct stream *self, struct slice bytes);
/* Adds the progress since the last cut to a cut's report, if there is any. */
void stream_report(struct stream *self, struct report *cut);

/* Applies one whole record. False if it is malformed or out of order. */
bool stream_apply(struct stream *self, const uint8_t *record, size_t length);
void stream_unbind(struct stream *self, struct slot *slot);
/* False if a value that should be JSON is not. */
bool slot_write_indirectly(struct workbench *bench, const struct slot *slot, const struct change *change);
