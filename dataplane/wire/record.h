/* What a stream carries: records, each starting with its whole length:32, its kind:8 and a slot:24.
 * A slot stands for a table's layout, or for a scan's chunk, from the record that binds it. */
#pragma once

#include "drivers/source/source.h"
#include "frontier/progress/checkpoint.h"

#define RECORD_HEADER_SIZE 8
/* A change's header goes on with wall:64 and logical:64. */
#define CHANGE_HEADER_SIZE (RECORD_HEADER_SIZE + 16)
#define WITNESS_RECORD_SIZE (RECORD_HEADER_SIZE + 16)
/* No bind, chunk or mark record is longer. */
#define CONTROL_RECORD_MAX (16 * MIB)
/* A scan's lanes take the slots below its tables'. */
#define TABLE_SLOT(table) (SCAN_LANES_MAX + (table))
#define TRUNCATE_AFTER_GAP slice_of("g", 1)

enum record_kind {
    RECORD_NEW_ROW = 1,    /* a change and one tuple: an insert, or an update with no old row */
    RECORD_UPDATE,         /* a change, the old tuple and the new */
    RECORD_MOVE,           /* the same, where the key changed */
    RECORD_DELETE,         /* a change and the old tuple */
    RECORD_TRUNCATE,       /* a change */
    RECORD_BIND,           /* a layout */
    RECORD_MARK,           /* a stream_mark */
    RECORD_CHUNK_BEGIN,    /* a chunk_heading */
    RECORD_CHUNK_ROW,      /* a line */
    RECORD_CHUNK_TRUNCATE, /* nothing, TRUNCATE_AFTER_GAP, or the JSON of a row_filter */
    RECORD_CHUNK_END,
    RECORD_WITNESS, /* position:64 digest:64, before a stream has anything else of that transaction */
    RECORD_CHUNK_DISCARD,
};

/* The stream has carried all of its rows up to `through`, and all of the transactions before `log`. */
struct stream_mark {
    struct timestamp through;
    struct log_mark log;
    uint32_t barrier; /* if not 0, the relay waits until this is committed */
};

struct chunk_heading {
    uint64_t number;
    int64_t wall;
    struct layout layout;
};

static inline void record_write_header(uint8_t *record, size_t length, enum record_kind kind, uint32_t slot)
{
    store_le32(record, (uint32_t)length);
    store_le32(record + 4, slot << 8 | (uint32_t)kind);
}

static inline void record_write_time(uint8_t *record, struct timestamp time)
{
    store_le64(record + RECORD_HEADER_SIZE, (uint64_t)time.wall);
    store_le64(record + RECORD_HEADER_SIZE + 8, time.logical);
}

static inline size_t record_length(const uint8_t *record)
{
    return load_le32(record);
}

/* The length of the record at `at` if all of it is before `end`, or else 0. */
static inline size_t record_whole_length(const uint8_t *at, const uint8_t *end)
{
    size_t length = end - at >= RECORD_HEADER_SIZE ? record_length(at) : 0;
    return LIKELY(length >= RECORD_HEADER_SIZE && length <= (size_t)(end - at)) ? length : 0;
}

static inline unsigned record_kind_of(const uint8_t *record)
{
    return record[4];
}

static inline uint32_t record_slot(const uint8_t *record)
{
    return load_le32(record + 4) >> 8;
}

static inline struct timestamp record_time(const uint8_t *record)
{
    return timestamp_at((int64_t)load_le64(record + RECORD_HEADER_SIZE),
                        load_le64(record + RECORD_HEADER_SIZE + 8));
}

void stream_mark_code(struct codec *codec, struct stream_mark *mark);
void chunk_heading_code(struct codec *codec, struct chunk_heading *heading);
