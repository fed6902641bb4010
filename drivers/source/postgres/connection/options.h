/* The options that only a PostgreSQL source has. */
#pragma once

#include "frontier/base/option.h"

struct postgres_options {
    char *publication; /* the DBA's; NULL for one of the feed's own */
    char *slot_name;   /* NULL for the default */
    char *public_columns;
    bool generated_columns;
    bool follow_excluded;
    int64_t lock_timeout_ns;
    int64_t snapshot_lifetime_ns;
};

extern const struct option_spec postgres_option_table[];

void postgres_options_free(struct postgres_options *options);
