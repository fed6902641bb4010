/* The catalog as one snapshot shows it: every table, and what stands in the way of capturing it. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"

#define TABLE_LIMIT_REMEDY "divide the tables among feeds, with --table or --with publication=NAME"

enum obstacle {
    OBSTACLE_STREAM = 1,  /* its changes would be wrong or missing */
    OBSTACLE_UPDATES = 2, /* and publishing it makes the application's UPDATEs fail */
    OBSTACLE_SCAN = 4,
    OBSTACLE_PUBLISH = 8,
};

struct live_table {
    struct table table;
    bool is_candidate;        /* a logged ordinary or partitioned table, and no partition */
    bool is_listed;           /* the publication names it, even if it is now a partition */
    bool is_partly_published; /* it, or one of its partitions, is in the publication in any way */
    bool is_work_table;       /* of a maintenance tool */
    bool was_truncated;       /* a plain table whose storage is surely from a TRUNCATE */
    unsigned obstacles;
    struct buffer findings; /* a line for each, with its remedy */
};

struct live_catalog {
    VECTOR(struct live_table) tables; /* sorted by name */
    struct types types;
    uint64_t publication_version; /* 0 if there is no such publication */
    bool publishes_all_kinds;     /* of change */
};

struct catalog_request {
    const char *publication;
    bool publication_is_own;
    bool diff;
    bool takes_all;  /* no table is named */
    size_t excluded; /* how many are */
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
