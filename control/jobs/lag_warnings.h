/* Logs, now and then, that a feed is far behind or ahead of this machine's clock. */
#pragma once

#include "control/feed/feed.h"

/* All zeros to begin with. */
struct lag_warnings {
    int64_t next_lag_ns;
    int64_t next_lead_ns;
    int64_t next_gaps_ns;
    size_t gaps; /* sources that were last said to be set aside */
};

void lag_warnings_poll(struct lag_warnings *self, const struct feed *feed, int64_t (*wall_ns)(void),
                       int64_t now_ns);
