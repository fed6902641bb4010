/* The tables that maintenance tools make for themselves. Most hold copies of another table's rows, which may
 * be excluded, so a feed takes one only if --table names it. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

/* The names that the database's tools use, whether or not such a table exists now. */
struct work_tables {
    PGresult *patterns;
};

bool work_tables_load(struct work_tables *self, struct database *database, PGconn *connection);
void work_tables_free(struct work_tables *self);
/* The tool whose table this is, or NULL. It is valid until they are freed. */
const char *work_tables_tool(const struct work_tables *self, const char *schema, const char *name);
