/* When a feed cuts its files, commits, writes a RESOLVED and looks after its state. It does no I/O. */
#pragma once

#include "control/options/options.h"

struct cadence {
    const struct feed_options *options;
    uint32_t cuts_awaited; /* one from each core */
    int64_t started_ns;
    int64_t next_cut_ns;
    int64_t next_commit_ns;
    int64_t next_upkeep_ns;
    int64_t resolved_ns;     /* when the last RESOLVED was committed */
    int64_t last_resolvable; /* at the last commit */
    int64_t commit_began_ns;
    int64_t commit_duration_ns; /* of the last */
};

void cadence_start(struct cadence *self, const struct feed_options *options, int64_t now_ns);
/* These two say whether it is time, and if so take it as done. */
bool cadence_takes_cut(struct cadence *self, uint32_t cores, int64_t now_ns);
bool cadence_takes_upkeep(struct cadence *self, size_t sources, int64_t now_ns);
/* Returns how much feed time must have passed for this commit to end in a RESOLVED. */
int64_t cadence_begin_commit(struct cadence *self, int64_t resolvable, int64_t now_ns);
/* When the next of those is due, for a feed that is not committing. */
int64_t cadence_deadline(const struct cadence *self, bool has_changes);
