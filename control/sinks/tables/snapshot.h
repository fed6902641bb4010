/* Takes a table to a time at which its sources are complete. */
#pragma once

#include "control/sinks/tables/open_table.h"

/* Applies all that waits from before this wall, and commits it together with that wall. So a row is in the
 * table exactly if the table's wall is above it. It commits nothing if nothing differs. */
bool snapshot_make(struct open_table *table, int64_t wall, struct error *error);
