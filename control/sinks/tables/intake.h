/* Takes files from the spool into the journal at once, although their rows may have to wait for a time at
 * which their table is complete. No such time lies inside a scan or a transaction, so a spool that held them
 * back could fill, and stop its sources for good. */
#pragma once

#include "control/sinks/tables/journal.h"

/* Takes them all, durably, and confirms them. */
bool intake_take(struct journal *journal, const struct spooled_files *files, enum wide_numeric numeric,
                 struct error *error);
/* No layouts will come from a source that has left the feed. */
void intake_release_holds(struct journal *journal);
