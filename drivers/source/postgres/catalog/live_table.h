/* A table as the server's catalog shows it now, judged against what the feed asks of it. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"

struct catalog_request {
    const char *publication;
    bool publication_is_own;
    bool diff;
    bool takes_generated;            /* columns */
    bool needs_bounds;               /* of partitions */
    bool keeps_types;                /* the sink holds old rows in the types that they had */
    bool takes_all;                  /* no table is named */
    size_t excluded;                 /* how many are */
    const struct troubles *troubles; /* the feed's, which count as obstacles; may be NULL */
    struct followed_rules *rules;    /* the feed's, which each reading brings up to date */
};

enum obstacle {
    OBSTACLE_STREAM = 1,  /* its changes would be wrong or missing */
    OBSTACLE_UPDATES = 2, /* and publishing it makes the application's UPDATEs fail */
    OBSTACLE_SCAN = 4,
    OBSTACLE_PUBLISH = 8,
    OBSTACLE_OPTIONS =
        16, /* the remedy edits the publication as a whole, which is a gap once a feed has begun */
};

struct live_table {
    struct table table;
    bool is_candidate;        /* a logged ordinary or partitioned table, and no partition */
    bool is_listed;           /* the publication names it, even if it is now a partition */
    bool is_partly_published; /* it, or one of its partitions, is in the publication in any way */
    bool is_work_table;       /* of a maintenance tool */
    bool was_truncated;       /* a plain table whose storage is surely from a TRUNCATE */
    bool needs_generated;     /* columns to be sent, before it is published */
    uint32_t columns_ever;
    uint32_t last_defaulted; /* the highest number of a column that was added with a value, or 0 */
    unsigned obstacles;
    struct buffer findings; /* a line for each, with its remedy */
};

/* For a stored table of the same name. */
static inline bool live_table_is(const struct live_table *self, const struct table *stored)
{
    return self->is_candidate && self->table.oid == stored->oid;
}

/* `active` is the feed's own record of it, or NULL. One whose log is whole need not be fit for a scan. */
static inline bool live_table_is_unfit(const struct live_table *self, const struct table *active)
{
    bool is_flowing = active != NULL && active->membership != 0;
    return (is_flowing ? self->obstacles & OBSTACLE_STREAM : self->obstacles) != 0;
}
