/* What a format works with on a core. It is called once for each run of rows, and run_each compiles its
 * writer of one row into the loop. */
#pragma once

#include "dataplane/format/format.h"
#include "dataplane/staging/staging.h"
#include "dataplane/wire/record.h"
#include "frontier/schema/row.h"

#define CACHE_LINE 64
#define SCAN_TRUNCATE_LOGICAL 1
#define SCAN_ROW_LOGICAL 2

/* Scratch space and counters, which all of a core's encoders share. All zeros is ready. */
struct workspace {
    uint64_t rows;
    uint64_t bytes;
    void *of_format[FORMAT_NUMBERS]; /* each NULL, or memory that its format has allocated */
    uint64_t counts[FORMAT_NUMBERS][FORMAT_COUNTERS];
    struct buffer unescaped;
    struct buffer line;
    struct value before[COLUMNS_MAX];
    struct value after[COLUMNS_MAX];
};

/* Frees its buffers. It stays usable. */
void workspace_trim(struct workspace *self);
void workspace_free(struct workspace *self);

/* What decides a plan, besides its layout. */
struct encoding {
    const struct file_format *files;
    const char *source_name; /* may be empty */
    bool diff;
    struct workspace *workspace;
};

/* Where the rows of one of a stream's slots go, and how. */
struct encoder {
    void *plan; /* what the format's `open` gave; NULL while the slot is not bound */
    struct file_writer *file;
    uint32_t columns;
    bool is_scan; /* it takes a chunk's rows, and no changes */
    int64_t scan_wall;
};

/* Rows that follow one another in a stream, of any tables. */
struct run {
    const uint8_t *at; /* the next record */
    const uint8_t *end;
    const struct encoder *encoders; /* by slot */
    size_t slots;
    struct timestamp through; /* of the stream's last change; the next must be later */
    struct workspace *workspace;
    struct lookahead *lookahead; /* NULL while the tables are few */
};

/* Prefetches for the rows ahead of the one that is being written; see lookahead.c. */
struct lookahead {
    const uint8_t *at;
    unsigned rows;
    const struct file_writer *files[4]; /* of the last rows, as a ring */
};

void lookahead_start(struct lookahead *self, const struct run *run);
/* For each row that is written. */
void lookahead_step(struct lookahead *self, const struct run *run);
/* Before a file's writer may be freed. */
void lookahead_forget(struct lookahead *self);

static inline bool record_is_row(const uint8_t *record)
{
    unsigned kind = record_kind_of(record);
    return LIKELY(kind >= RECORD_NEW_ROW && kind <= RECORD_TRUNCATE) || kind == RECORD_CHUNK_ROW ||
           kind == RECORD_CHUNK_TRUNCATE;
}

/* A row as it came. */
struct raw_row {
    enum record_kind kind;
    struct timestamp time;
    struct slice bytes; /* a scan's line, or else a change's tuples; see row.h */
};

/* Enough to keep a line whole. */
static inline bool is_row_filter(struct slice json)
{
    return json.length > 0 && json.data[0] == '{' && json.data[json.length - 1] == '}' &&
           memchr(json.data, '\n', json.length) == NULL;
}

/* The values are valid until the next row is split. False if it is malformed. */
static inline __attribute__((always_inline)) bool
raw_row_split(struct raw_row row, size_t columns, struct workspace *workspace, struct change *change)
{
    *change = (struct change){.time = row.time, .moved = row.kind == RECORD_MOVE, .size = row.bytes.length};
    if (row.kind == RECORD_CHUNK_ROW) {
        change->after = workspace->after;
        return line_split(row.bytes, workspace->after, columns, &workspace->unescaped);
    }
    if (row.kind == RECORD_TRUNCATE || row.kind == RECORD_CHUNK_TRUNCATE) {
        change->follows_gap = row.kind == RECORD_CHUNK_TRUNCATE && slice_equal(row.bytes, TRUNCATE_AFTER_GAP);
        if (row.kind == RECORD_CHUNK_TRUNCATE && is_row_filter(row.bytes))
            change->where = row.bytes;
        return row.bytes.length == change->where.length || change->follows_gap;
    }
    if (row.kind != RECORD_NEW_ROW) {
        if (!tuple_split(&row.bytes, workspace->before, columns))
            return false;
        change->before = workspace->before;
    }
    if (row.kind != RECORD_DELETE) {
        if (!tuple_split(&row.bytes, workspace->after, columns))
            return false;
        change->after = workspace->after;
        if (row.kind != RECORD_NEW_ROW)
            row_fill_unchanged(columns, workspace->after, workspace->before);
    }
    return row.bytes.length == 0;
}

/* For each row that goes into a file, with the bytes that it takes there. */
static inline void workspace_count(struct workspace *self, size_t length)
{
    self->rows++;
    self->bytes += length;
}

/* False if the row is malformed. It must then have opened no file. */
typedef bool row_writer(const struct encoder *encoder, struct workspace *workspace, struct raw_row row);

/* Moves the run past the rows that were written. It ends before a record that is no row or is not whole, and
 * after a row that seals its file, so that the core can cut there. False at a row that is malformed or out of
 * order. */
static inline __attribute__((always_inline)) bool run_each(struct run *run, row_writer *write)
{
    const uint8_t *at = run->at;
    for (size_t length; (length = record_whole_length(at, run->end)) != 0 && record_is_row(at);) {
        if (UNLIKELY(record_slot(at) >= run->slots))
            return false;
        if (UNLIKELY(run->lookahead != NULL))
            lookahead_step(run->lookahead, run);
        const struct encoder *encoder = &run->encoders[record_slot(at)];
        struct raw_row row = {.kind = record_kind_of(at)};
        if (row.kind <= RECORD_TRUNCATE) {
            if (UNLIKELY(length < CHANGE_HEADER_SIZE || encoder->plan == NULL || encoder->is_scan))
                return false;
            row.time = record_time(at);
            row.bytes = slice_of(at + CHANGE_HEADER_SIZE, length - CHANGE_HEADER_SIZE);
            if (UNLIKELY(!timestamp_less(run->through, row.time) || row.time.wall > WALL_MAX ||
                         row.time.logical > LOGICAL_MAX || !write(encoder, run->workspace, row)))
                return false;
            run->through = row.time;
        } else {
            row.time = timestamp_at(encoder->scan_wall,
                                    row.kind == RECORD_CHUNK_ROW ? SCAN_ROW_LOGICAL : SCAN_TRUNCATE_LOGICAL);
            row.bytes = slice_of(at + RECORD_HEADER_SIZE, length - RECORD_HEADER_SIZE);
            if (UNLIKELY(!encoder->is_scan || !write(encoder, run->workspace, row)))
                return false;
        }
        run->at = at += length;
        if (UNLIKELY(encoder->file->file == NULL))
            break;
    }
    return true;
}
