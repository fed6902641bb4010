/* Scanned rows. The cores have encoded them, so their row groups are copied into data files as they are. That
 * is done while the scan goes on, and the files are pending until a snapshot lies past it. */
#pragma once

#include "control/sinks/tables/open_table.h"

/* Copies the waiting chunks that fill a data file; with `is_urgent`, all. `complete` is the table's newest
 * complete time, which no file straddles. */
bool scans_upload_early(struct open_table *table, int64_t complete, bool is_urgent, struct error *error);
/* Adds the rows that were scanned before this wall to the table's files, in place of any with their keys. */
bool scans_apply(struct open_table *table, int64_t wall, struct error *error);
