/* Applies a statement's effects to the catalog, at its place in the log. */
#pragma once

#include "drivers/source/mysql/catalog/stored.h"
#include "drivers/source/mysql/sql/statement.h"

/* All but truncates, which are changes like any other. */
void migration_apply(struct mysql_catalog *catalog, const struct effects *effects);
/* For rows of any table that may have cascaded: spoils each table whose causes are not known. */
void migration_take_hidden_cascade(struct mysql_catalog *catalog);
/* Notes a name under which the sink may get this column. False if another column had it since the last scan.
 */
bool migration_record_name(struct mysql_table *table, const char *name, uint32_t id, bool is_added);
