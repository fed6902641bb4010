/* A sink of Iceberg tables, in its own folders or in a REST catalog, as the reading commands open it. */
#pragma once

#include "control/iceberg/catalog.h"
#include "control/sinks/tables/cut.h"
#include "tools/reader/sink_place.h"
#include "tools/reader/table_filter.h"

#define CATALOG_FLAG                                                                             \
    {                                                                                            \
        "with", "OPTION=VALUE", true, "for tables in a REST catalog: the feed's catalog options" \
    }

struct lake_entry {
    char *topic;
    uint64_t topic_id;
    const struct iceberg_name *name;
};

struct lake {
    struct iceberg_catalog *catalog; /* NULL if the sink has change files in place of tables */
    struct cut cut;                  /* read before any table, so none is older; empty before the first */
    struct iceberg_names names;
    VECTOR(struct lake_entry) entries; /* by topic_id */
};

/* Close it either way. */
bool lake_open(struct lake *self, const struct sink_place *sink, const struct stored_feed *feed,
               const struct arguments *arguments, struct error *error);
void lake_close(struct lake *self);
/* As table_filter_parse. In a lake, names are looked up among its tables too. */
bool lake_parse_filter(const struct lake *self, const struct stored_feed *feed,
                       const struct arguments *arguments, struct table_filter *filter, struct error *error);
/* NULL if it has no such table. */
const struct lake_entry *lake_find(const struct lake *self, uint64_t topic_id);
