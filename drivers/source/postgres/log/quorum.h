/* Holds a transaction back until the synchronous standbys have it. The server decodes a commit as soon as it
 * has flushed it itself, so a crash could otherwise take away one that the feed has published. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

struct quorum {
    uint64_t flushed; /* by the standbys, at the last look */
    int64_t next_look_ns;
    bool is_waived;        /* until then */
    int64_t held_since_ns; /* 0 unless a transaction is held */
    bool has_warned_of_wait;
    bool has_warned_of_privilege;
};

/* Whether the commit at this position may be read. If not, ask again at `next_look_ns`. */
bool quorum_has(struct quorum *self, struct database *primary, uint64_t position);
