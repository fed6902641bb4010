/* Tables in a REST catalog. A schema is a namespace. A table has the names that it has in the source, or the
 * plain ones of names.h where the catalog does not take those. */
#pragma once

#include "control/iceberg/catalog_kind.h"
#include "drivers/client/rest/login.h"

struct rest_options {
    struct rest_settings client;
    char *warehouse; /* may be NULL */
};

void rest_options_free(struct rest_options *self);
/* Takes the options. */
struct iceberg_catalog *rest_catalog_open(struct store *sink, struct rest_options options,
                                          const atomic_bool *must_stop);
