/* A loss in a job's spool becomes a gap of its feed, and is written off when every source is rescanned.
 * The gap is stored first, so that a crash between the two leaves the feed stopped. */
#pragma once

#include "control/feed/feed.h"
#include "control/jobs/platform.h"

enum loss_state {
    LOSS_NONE,
    LOSS_PENDING, /* the feed is stopping, to store it */
    LOSS_STANDS,
    LOSS_WRITTEN_OFF,
};

/* Takes the next step. Only while no delivery runs. */
enum loss_state loss_settle(const struct platform *platform, const char *root, bool is_for_tail,
                            struct feed *feed);
/* For a feed without a sink: finds what `feed tail` would, unless one is running. */
void loss_audit_for_tail(const struct platform *platform, const char *root);
