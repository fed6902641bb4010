/* As many changes as fit in memory. A snapshot takes any number of batches, one after another: each leaves
 * its rows in data files, where the next finds them like any others. Files and rows are taken in their order,
 * which is that of each key's changes. */
#pragma once

#include "control/sinks/tables/open_table.h"

/* A version of a row is NO_ROW, a row's number in the table's files, or this bit and a change's place. */
#define VERSION_OF_CHANGE (UINT64_C(1) << 62)

static inline bool version_is_change(uint64_t version)
{
    return version != NO_ROW && (version & VERSION_OF_CHANGE) != 0;
}

struct batched_change {
    size_t offset; /* in the batch's rows: an item for each value, and one with a byte for each that says
                      whether it is unchanged, or null if none is */
    int64_t wall;
    uint64_t before; /* the version that it replaces, or that it has moved from */
    uint32_t source; /* its place in the batch's */
    bool is_delete;
    bool has_unchanged : 1;
    bool has_moved : 1; /* so `before` is not its own key's */
    bool is_lacking : 1;
    bool is_kept : 1;     /* it is its key's last, and is written */
    bool is_departed : 1; /* it is written and deleted, for a move in a later batch */
};

struct batch_source {
    const struct mapping *mapping;
    uint64_t seed;
    struct timestamp truncation;
    struct source_deletions *deletions; /* may be NULL */
    /* Of this batch. */
    bool has_changes;
    bool *is_unchanged; /* by column, in any change; NULL if none is */
    bool is_bounded;    /* its key starts with an integer, which lies between the next two */
    int64_t least_key;
    int64_t greatest_key;
};

/* The delete of a key that has changed, until the row arrives under its new one. */
struct departure {
    uint32_t source;
    struct timestamp time;
    uint64_t version;
};

struct batch {
    struct open_table *table;
    VECTOR(struct batch_source) sources;
    VECTOR(struct departure) departures;
    VECTOR(struct batched_change) changes;
    VECTOR(struct index_entry) digests; /* of their keys, with their places */
    struct buffer rows;
};

/* Of an int or a long. */
static inline int64_t integer_of(struct slice value)
{
    return value.length == sizeof(int32_t) ? (int32_t)load_le32(value.data) : (int64_t)load_le64(value.data);
}

/* Deletes the rows that the changes replace, and marks the changes that are kept. */
bool batch_fold(struct batch *self, struct error *error);
/* Writes those, with their unchanged values filled in. The departures then refer to rows. */
bool batch_write(struct batch *self, struct error *error);
