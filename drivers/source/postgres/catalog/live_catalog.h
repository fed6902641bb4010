/* The catalog as one snapshot shows it: every table, and what stands in the way of capturing it. */
#pragma once

#include "drivers/source/postgres/catalog/live_table.h"

#define TABLE_LIMIT_REMEDY "divide the tables among feeds, with --table or --with publication=NAME"

struct live_catalog {
    VECTOR(struct live_table) tables; /* sorted by name */
    struct types types;
    uint64_t publication_version; /* 0 if there is no such publication */
    bool publishes_all_kinds;     /* of change */
    bool publishes_generated;     /* columns */
};

/* The connection must be in a REPEATABLE READ transaction, with pg_catalog as its search path. */
bool live_catalog_read(struct live_catalog *live, struct database *database, PGconn *connection,
                       struct catalog_request request);
/* The same on the catalog connection, in a transaction of its own. */
bool live_catalog_read_now(struct live_catalog *live, struct database *database,
                           struct catalog_request request);
void live_catalog_free(struct live_catalog *live);
const struct live_table *live_catalog_find(const struct live_catalog *live, const char *schema,
                                           const char *name);

/* Changes whenever the live catalog might. It costs far less. */
uint64_t live_catalog_fingerprint(struct database *database);
