/* The column rules, as they bear on the tables of the catalog. */
#pragma once

#include "drivers/source/postgres/catalog/live_table.h"
#include "drivers/source/postgres/catalog/relation_rows.h"

/* Has the rules catch the columns that they name now. Partitions share their rules with their root, as they
 * may become tables of their own, or have been; and a child inherits its parent's. Marks the excluded
 * attributes. */
bool private_columns_follow(struct followed_rules *rules, const struct relation_rows *rows,
                            struct database *database, PGconn *connection);
/* Once the table has its layout. */
void private_columns_stamp(struct table *table, const struct relation_row *root);
/* Gives its columns their treatments. An excluded key column is an obstacle. It may be called again. */
void private_columns_treat(const struct followed_rules *rules, struct live_table *live_table);

/* Whether the sink's rows of this stored table were written under other treatments, or another key. */
bool private_columns_have_changed(const struct followed_rules *rules, const struct table *table);
