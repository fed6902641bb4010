/* The options that only a PostgreSQL source has. */
#pragma once

#include "frontier/base/option.h"

struct postgres_options {
    char *publication; /* the DBA's; NULL for one of the feed's own */
};

extern const struct option_spec postgres_option_table[];
