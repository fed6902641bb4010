/* Judges a feed: how far its sink is, whether it is healthy, and what is worst about it. `status`, `top`, the
 * metrics and the live page all show what is decided here, and in verdict.h. */
#pragma once

#include "control/status/status.h"

/* Once, when the rest of the snapshot is filled in. */
void feed_status_judge(struct feed_status *self);
