/* Decides what a table owes for what has happened to it. Each reason is a clause that follows its name. */
#pragma once

#include "drivers/source/mysql/catalog/stored.h"

enum schema_change {
    CHANGE_OF_COLUMNS, /* a reader that follows migrations can do without a scan */
    CHANGE_OF_VALUES,
    CHANGE_OF_ROWS,
    CHANGE_OF_IDENTITY, /* of the table or its key: it starts again under any policy that goes on */
};

/* From its first row, whatever was scanned so far. */
void debts_owe_scan(struct mysql_catalog *catalog, struct mysql_table *table, bool truncates);
/* By schema_change_policy, under which it may be the catalog's error. */
void debts_take_change(struct mysql_catalog *catalog, struct mysql_table *table, enum schema_change change,
                       const char *reason);
/* Its rows have changed in a way that the log does not show. If that keeps happening, it is set aside. */
void debts_spoil(struct mysql_catalog *catalog, struct mysql_table *table, const char *reason,
                 const char *remedy);
void debts_spoil_all(struct mysql_catalog *catalog, const char *reason, const char *remedy);
/* It is set aside at the next tick, and tried again later. */
void debts_give_up(struct mysql_catalog *catalog, struct mysql_table *table, const char *reason,
                   const char *remedy);

/* Only with a tick. The reason is copied, and is NULL for a table that leaves the feed. */
void debts_put_out(struct mysql_catalog *catalog, struct mysql_table *table, const char *reason);
