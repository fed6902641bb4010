/* Keeps a table cheap to read and to store: compaction, expiry of snapshots, and the removal of orphans. */
#pragma once

#include "control/sinks/tables/rewrite.h"

/* Of one open table. All zeros is ready. */
struct upkeep {
    struct rewrite *compaction; /* that is under way, or NULL */
    bool is_compact;            /* nothing has changed since none was found to be needed */
    bool has_committed;         /* since its last turn */
    int64_t next_expiry_ns;
    int64_t next_sweep_ns;
};

struct upkeep_turn {
    int64_t deadline_ns;   /* a compaction that is not done by then goes on in the next turn */
    int64_t kept_snapshot; /* which does not expire */
    struct table_counts *counts;
};

void upkeep_note_snapshot(struct upkeep *self);
/* Whether a turn may have something to do. */
bool upkeep_is_due(const struct upkeep *self, const struct open_table *table);
/* Only while the journal has the table's pending files as its state has them. */
bool upkeep_run(struct upkeep *self, struct open_table *table, struct upkeep_turn turn, struct error *error);
void upkeep_close(struct upkeep *self, struct stage_context *context);
