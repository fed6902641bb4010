/* Turns a few hundred rows of one source at a time into a change file's fields, column by column. */
#pragma once

#include "dataplane/format/encoder.h"
#include "dataplane/format/parquet/change_file.h"
#include "dataplane/format/parquet/typed_value.h"
#include "drivers/parquet/writer.h"

#define BATCH_ROWS 256

/* How one source's layout is written. Files whose rows wait to be encoded keep it alive. */
struct typed_plan {
    unsigned users;
    struct change_origin origin;
    struct buffer encoded_layout;
    struct shape *shapes; /* by column */
    bool diff;
    enum wide_numeric numeric;
    struct workspace *workspace;
};

/* A core has one. All zeros is ready. */
struct batch {
    const struct typed_plan *plan;
    struct parquet_writer *writer;
    size_t rows;
    size_t capacity;
    bool is_plain;       /* all rows are upserts */
    struct buffer cells; /* slices of text: `capacity` for each column */
    struct buffer unescaped;
    struct buffer converted;
    struct typing_scratch typing;
    uint64_t stand_ins;
    /* By row. An empty buffer is null. */
    uint8_t operations[BATCH_ROWS];
    bool gaps[BATCH_ROWS];
    uint8_t walls[BATCH_ROWS][8];
    uint8_t counters[BATCH_ROWS][8];
    struct buffer exact[BATCH_ROWS];
    struct buffer unchanged[BATCH_ROWS];
    struct buffer where[BATCH_ROWS];
    struct buffer moved_from[BATCH_ROWS];
    struct buffer before[BATCH_ROWS];
};

/* The row is well formed, and stays where it is, with BYTES_PADDING after it, until the batch is flushed. */
void batch_add(struct batch *self, const struct typed_plan *plan, struct parquet_writer *writer,
               struct raw_row row);
void batch_flush(struct batch *self);
/* Frees an empty batch's buffers. It stays usable. */
void batch_trim(struct batch *self);
