/* Fits a stored feed to the options and sources of this run. */
#pragma once

#include "control/commit/ledger.h"
#include "control/options/options.h"

/* Adds the sources that are new, and refuses what a feed cannot change or cannot go on from. */
bool adopt_feed(struct ledger *ledger, const struct feed_options *options, const struct text_list *sources,
                struct error *error);
/* Only those options that are fixed once a feed has begun, but for its format. */
bool adopt_options(struct checkpoint *checkpoint, const struct feed_options *options, struct error *error);
