/* What a DBA keeps from the feed: by a publication's column list or row filter, and by granting only some
 * columns. The server leaves that out of the log, and scans have to leave out the same. */
#pragma once

#include "drivers/source/postgres/catalog/relation_rows.h"
#include "drivers/source/postgres/catalog/stored_catalog.h"

/* Fills in the rows' lists, filters and column grants. */
bool restrictions_read(struct relation_rows *rows, struct database *database, PGconn *connection);
/* Notes them in a table's record. */
void restriction_describe(const struct relation_row *root, struct table *table);
/* One of its partitions that is published with a list or a filter of its own, or NULL. */
const struct relation_row *restriction_find_partition(const struct relation_row *relation);

/* Whether a scan of the root's table has to read this column of it. */
bool restriction_needs_column(const struct attribute_row *attribute);
enum leaf_access restriction_access(const struct relation_row *root, const struct relation_row *leaf);

bool table_has_row_filter(const struct table *table);
bool table_is_restricted(const struct table *table);

/* The texts that follow are to be freed. They are NULL after an error, or if the table or its filter is
 * gone. The server may lock the table to make them, so they are no part of the live catalog. */

/* A condition for the published rows. */
char *restriction_filter_sql(struct database *database, PGconn *connection, const struct table *table);
/* "RELATION WHERE CONDITION" for those of one leaf. */
char *restriction_rows_sql(struct database *database, PGconn *connection, const struct table *table,
                           const struct leaf *leaf, const char *filter);
/* For a reader without a live catalog: the condition, and the listed columns, if there is a list. */
char *restriction_look_up(struct database *database, const char *publication, const char *table_oid,
                          struct text_list *listed);
