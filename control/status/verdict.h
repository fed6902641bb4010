/* Judges an appliance from its judged feeds, its cores and its relays. */
#pragma once

#include "control/status/status.h"

/* Once, when the rest of the snapshot is filled in. After that it must not move. */
void appliance_status_judge(struct appliance_status *self);

struct feed_tally {
    size_t feeds;
    size_t troubled;
    size_t paused;
    size_t unreleased;
};

/* Appends a verdict's clauses about feeds. */
void feed_tally_describe(const struct feed_tally *tally, struct buffer *text);
