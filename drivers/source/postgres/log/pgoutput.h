/* The messages of pgoutput's protocol, version 1. Parsing borrows from the bytes, and does no I/O. */
#pragma once

#include "frontier/progress/checkpoint.h"

/* From PostgreSQL's epoch, 2000-01-01, to 1970's. */
#define POSTGRES_EPOCH_US INT64_C(946684800000000)

enum pgoutput_kind {
    PGOUTPUT_BEGIN = 'B',
    PGOUTPUT_COMMIT = 'C',
    PGOUTPUT_INSERT = 'I',
    PGOUTPUT_UPDATE = 'U',
    PGOUTPUT_DELETE = 'D',
    PGOUTPUT_TRUNCATE = 'T',
    PGOUTPUT_RELATION = 'R',
    PGOUTPUT_MESSAGE = 'M',
    PGOUTPUT_TYPE = 'Y',
    PGOUTPUT_ORIGIN = 'O',
};

struct pgoutput_message {
    uint8_t kind;
    uint64_t lsn; /* of a Begin: where its commit record starts. Of a Commit: where that ends */
    int64_t commit_time;
    uint32_t xid;
    uint64_t digest; /* of a Begin: of its place, its exact time and its transaction id; never 0 */
    bool is_transactional;
    uint32_t relation;
    struct slice old_row;
    struct slice new_row;
    const char *schema; /* of a Relation */
    const char *name;
    uint8_t identity;  /* of a Relation */
    size_t count;      /* of a Relation's columns, or of a Truncate's relations */
    struct slice list; /* those */
};

struct pgoutput_column {
    const char *name;
    uint32_t type;
    int32_t modifier;
    bool is_identity;
};

static inline struct witness pgoutput_witness(const struct pgoutput_message *begin)
{
    return (struct witness){.position = begin->lsn, .digest = begin->digest};
}

/* A new row's tuple is not looked into: whoever splits it checks it. */
bool pgoutput_parse(struct slice bytes, struct pgoutput_message *message);
/* A tuple without the columns that `is_dropped` marks, in `room`. One that has not `count` columns is given
 * back as it is. */
struct slice pgoutput_drop_columns(struct slice tuple, const bool *is_dropped, size_t count,
                                   struct buffer *room);
/* Takes one column from the list of a Relation that was parsed. */
struct pgoutput_column pgoutput_next_column(struct slice *list);
