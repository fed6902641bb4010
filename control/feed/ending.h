/* Whether a feed has reached its end, or never can. Only for control/feed/. */
#pragma once

#include "control/feed/feed.h"

/* Moves the sources that have nothing more up to the others' time. */
void feed_raise_quiet_sources(struct feed *self);
/* Under --until now, it also raises the clocks that keep it from there. */
bool feed_has_reached_end(struct feed *self);
/* A gap stops the feed if no other source would go on, or once it alone keeps the feed from its end. */
void feed_judge_gaps(struct feed *self);
