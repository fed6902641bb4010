/* Holds a sink's listing to its manifests, its checkpoint and the numbers in its names, to find files that
 * were changed, added or lost.
 *
 * Readers may delete what they have read, and each may read tables of its own. So a missing file is a
 * violation only if an older file of its table is still there. Other absences are counted. */
#pragma once

#include "tools/reader/audit.h"
#include "tools/reader/listing.h"

/* After listing_refresh, so that the state which it reads is at least as new as every listed file. */
struct inventory *inventory_open(struct audit *audit);
/* Takes each listed file in turn. Returns whether it is wanted, and is there to be read. */
bool inventory_admit(struct inventory *self, const struct listing *listing, bool is_wanted);
/* Looks for files that are missing after the last, and frees it. */
void inventory_close(struct inventory *self);
