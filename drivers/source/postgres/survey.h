/* The catalog as one snapshot shows it: every table, and what stands in the way of capturing it. */
#pragma once

#include "drivers/source/postgres/known.h"

#define TABLE_LIMIT_REMEDY "divide the tables among feeds, with --table or --with publication=NAME"

enum obstacle {
    OBSTACLE_STREAM = 1,  /* its changes would be wrong or missing */
    OBSTACLE_UPDATES = 2, /* and publishing it makes the application's UPDATEs fail */
    OBSTACLE_SCAN = 4,
    OBSTACLE_PUBLISH = 8,
};

struct surveyed {
    struct table table;
    bool is_candidate;        /* a logged ordinary or partitioned table, and no partition */
    bool is_listed;           /* the publication names it, even if it is now a partition */
    bool is_partly_published; /* it, or one of its partitions, is in the publication in any way */
    bool is_work_table;       /* of a maintenance tool */
    bool was_truncated;       /* a plain table whose storage is surely from a TRUNCATE */
    unsigned obstacles;
    struct buffer findings; /* a line for each, with its remedy */
};

struct survey {
    VECTOR(struct surveyed) tables; /* sorted by name */
    struct types types;
    uint64_t publication_version; /* 0 if there is no such publication */
    bool publishes_all_kinds;     /* of change */
};

struct survey_request {
    const char *publication;
    bool publication_is_own;
    bool diff;
    bool takes_all;  /* no table is named */
    size_t excluded; /* how many are */
};

/* The connection must be in a REPEATABLE READ transaction, with pg_catalog as its search path. */
bool survey_take(struct survey *survey, struct database *database, PGconn *connection,
                 struct survey_request request);
/* The same on the catalog connection, in a transaction of its own. */
bool survey_take_now(struct survey *survey, struct database *database, struct survey_request request);
void survey_free(struct survey *survey);
const struct surveyed *survey_find(const struct survey *survey, const char *schema, const char *name);

/* Changes whenever a survey might. It costs far less. */
uint64_t survey_fingerprint(struct database *database);
