/* Guarantee 3: one source's rows, replayed in timestamp order up to each RESOLVED, and compared with the
 * state that its database had. */
#pragma once

#include "tests/simulation/sink_row.h"

struct replica_table {
    VECTOR(struct row) rows;
    bool seeded;      /* with the rows that were never scanned, by choice */
    bool has_shown;   /* a row of it was replayed */
    bool awaits_scan; /* its rows changed with nothing in the log */
};

struct replica {
    const struct database *database;
    VECTOR(struct sink_row) unresolved;
    struct replica_table tables[TABLES];
    size_t next_change;
    uint64_t position; /* of the last change that was replayed */
    int64_t wall;      /* likewise */
    struct row last_deleted;
};

void replica_free(struct replica *self);
void replica_resolve(struct replica *self, int64_t wall);
/* The same for one table, ahead of RESOLVED. */
void replica_require_complete(const struct replica *self, unsigned table, int64_t wall);
/* Every change up to `position` is replayed. If `is_last`, so is every backfill, and nothing was written
 * since. */
void replica_require_caught_up(struct replica *self, uint64_t position, bool is_last);

/* Whether the feed owes the sink this change. */
static inline bool change_is_owed(const struct database *database, const struct logged_change *change)
{
    const struct joining *joining = &database->joinings[change->table];
    return !database->is_inexact && joining->joined && change->position > joining->position;
}
