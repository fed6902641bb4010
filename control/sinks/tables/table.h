/* One table of a feed, for one thread at a time.
 *
 *   CLOSED ──► OPEN       at the start of its work
 *   OPEN ────► CLOSED     after a transient error, which the whole delivery backs off for
 *   any ─────► STOPPED    after any other error. The other tables go on, and this one's changes wait
 *   STOPPED ─► OPEN       if a later try works: the cause is gone, or a rescan has replaced what was wrong
 *
 * Invariants:
 *   1. Its rows are those of its sources before `applied`, unless it is stopped or `lost_through` is set.
 *   2. Between two calls, an open table has no change that is not committed. */
#pragma once

#include "control/sinks/tables/upkeep.h"

struct lake_table {
    struct stage_context *context;
    struct table_state state;
    int64_t newest_wall;     /* no snapshot of it can lie above this, unless the state is an old copy */
    struct open_table *open; /* NULL unless it is open */
    struct upkeep upkeep;
    int64_t next_check_ns; /* of an idle or a stopped table */
    int64_t next_warning_ns;
    char *trouble;   /* NULL unless it is stopped */
    char *transient; /* the error of its last call, if that was one */
    int64_t held_ns; /* since when a hold has kept it from its snapshot, or 0 */
    int64_t snapshot_id;
    int64_t snapshot_wall;
    int64_t cut_snapshot; /* that the newest cut names */
    struct table_counts counts;
};

struct table_turn {
    int64_t complete;   /* the newest time at which its sources are complete */
    bool is_due;        /* for a snapshot */
    bool is_spool_full; /* of scanned rows */
    bool is_last;
};

struct lake_table *table_create(struct stage_context *context, const char *topic);
void table_destroy(struct lake_table *self);

bool table_has_work(const struct lake_table *self, struct table_turn turn);
/* In a turn without work, its time moves on if it has no changes. */
void table_rest(struct lake_table *self, struct table_turn turn);
/* Uploads scanned rows, and makes a snapshot if one is due and can be made. */
void table_advance(struct lake_table *self, struct table_turn turn);
bool table_needs_upkeep(const struct lake_table *self);
void table_keep_up(struct lake_table *self, int64_t deadline_ns);

struct table_status table_status_of(const struct lake_table *self, bool is_last);
