/* The bounds of partitions, as regions that a reader can follow. */
#pragma once

#include "drivers/source/postgres/catalog/relation_rows.h"
#include "drivers/source/postgres/catalog/stored_catalog.h"

/* All zeros is one that knows of no partition. */
struct bounds {
    PGresult *of_partitions;
    PGresult *of_keys;
};

bool bounds_load(struct bounds *self, struct database *database, PGconn *connection);
void bounds_free(struct bounds *self);
/* Gives regions to the table's `partitions`, once it has those and its layout. */
void bounds_describe(const struct bounds *self, const struct relation_row *root, const struct types *types,
                     struct table *table);
