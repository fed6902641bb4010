/* Changes of columns after which a reader still knows every row's values: a column that is added with nulls,
 * dropped, renamed, or changed between varchar and text. */
#pragma once

#include "drivers/source/postgres/catalog/live_table.h"

/* If only such changes lie between the two, adds to `explained` the facts that they account for, and appends
 * what they were to `story`. Any other fact that is lost still costs a scan. */
void migration_explain(const struct table *before, const struct live_table *after, struct facts *explained,
                       struct buffer *story);
