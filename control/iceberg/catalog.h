/* Where tables are found and committed: the sink's own folders, or a REST catalog. Any number of threads may
 * share a catalog. */
#pragma once

#include "control/iceberg/catalog_kind.h"
#include "frontier/base/option.h"

/* `catalog` and those that go with it. None holds a secret. */
extern const struct option_spec iceberg_catalog_options[];

/* Of NAME=VALUE, among those of other options. They may be NULL. */
bool iceberg_catalog_check(const struct text_list *assignments, struct error *error);
bool iceberg_catalog_is_named(const struct text_list *assignments);
/* Checks the same, and reaches for nothing. Borrows the store and `must_stop`, which may be NULL. */
struct iceberg_catalog *iceberg_catalog_open(struct store *sink, const struct text_list *assignments,
                                             const atomic_bool *must_stop, struct error *error);
void iceberg_catalog_close(struct iceberg_catalog *self);

/* The tables that Tidemark has written there, in order. Free the names either way. */
bool iceberg_catalog_list(struct iceberg_catalog *self, struct iceberg_names *names, struct error *error);
void iceberg_names_free(struct iceberg_names *names);
