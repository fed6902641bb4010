/* Passes rules on to the columns that may be private ones under names which the log has not explained. A
 * column that is private by mistake does the lesser harm. */
#pragma once

#include "drivers/source/mysql/catalog/stored.h"

/* Before the table adopts this shape. */
void hidden_renames_in_table(struct mysql_catalog *catalog, const struct mysql_table *table,
                             const struct table_shape *shape);
/* For a table that may have been renamed to one of the live ones that are new. If it is not gone, another may
 * have taken its name. */
void hidden_renames_of_table(struct mysql_catalog *catalog, const struct mysql_table *table,
                             const struct live_tables *live);
