/* Applies the `delete_where` of a partition that went. All versions of a row have the same values in its
 * columns, so it is enough to delete the older rows that it takes from the files, and to pass over their
 * older changes. */
#pragma once

#include "control/sinks/tables/open_table.h"

/* Those of one source that lie below a snapshot's wall. NULL if there are none. */
struct source_deletions *source_deletions_open(const struct table_state *state, const struct mapping *mapping,
                                               int64_t wall);
/* For a row of that mapping. */
bool source_deletions_take(struct source_deletions *self, int64_t row_wall, const struct slice *row);
/* It takes NULL. */
void source_deletions_close(struct source_deletions *self);

/* Once the table has its scanned files, and before its changes. */
bool deletions_apply_to_files(struct open_table *table, int64_t wall, struct error *error);
