/* Limits a partitioned table's truncate and scan to the partitions that changed.
 *
 * A partition is intact if it has had the same bounds and storage all along. The intact ones that have a
 * region are left alone, and all rows outside their regions are deleted and read again. That is right
 * whatever came and went meanwhile, seen or not.
 *
 * It would send an intact default partition again, though. So where all that changed has a region, and cannot
 * have been written to under other bounds, only the rows inside those regions are deleted and read. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"

/* Adds the facts of `before` that are about one partition each. */
void partition_change_explain(const struct table *before, struct facts *explained);
/* Gives `after` a limited truncate and scan, or returns false if that would spare nothing or be too long.
 * `is_unfinished` is for a `before` whose own limited scan is to be replaced. */
bool partition_change_limit(const struct table *before, struct table *after, bool is_unfinished,
                            size_t length_max);
