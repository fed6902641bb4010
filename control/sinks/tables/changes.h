/* The changes that a table's sources have logged. */
#pragma once

#include "control/sinks/tables/open_table.h"

/* Applies the waiting ones before this wall to the table's files, which must have the scanned rows already.
 */
bool changes_apply(struct open_table *table, int64_t wall, struct error *error);
