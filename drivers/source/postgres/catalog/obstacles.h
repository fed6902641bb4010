/* Judges whether a table can be captured rightly, and words each finding with the SQL that mends it. */
#pragma once

#include "drivers/source/postgres/catalog/live_table.h"
#include "drivers/source/postgres/catalog/relation_rows.h"
#include "drivers/source/postgres/catalog/unique_indexes.h"

struct examination {
    const struct database *database;
    const struct relation_rows *rows;
    const struct types *types;
    struct catalog_request request;
    const struct unique_indexes *indexes;
};

/* `live_table` has its table filled in from `root`. */
void obstacles_find(const struct examination *examination, const struct relation_row *root,
                    struct live_table *live_table);
