/* Takes a feed over from its sink for `drop`, which so needs no state folder. */
#pragma once

#include "control/handover/takeover.h"
#include "tools/cli/source_flags.h"

struct dropped_feed {
    struct keeper *keeper; /* NULL unless it was taken over */
    bool is_out_of_reach;  /* its sink holds it, or may, and has failed for this cause: */
    struct error cause;
};

/* Fills the claimed folder with the feed's state, if the sink holds that. It fails only for a writer that
 * still runs: a sink that is gone must not keep a database's disk filling. */
bool drop_take_over(struct dropped_feed *feed, const char *uri, const char *root,
                    const struct source_flags *sources, struct error *error);
