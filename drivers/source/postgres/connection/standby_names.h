/* The setting synchronous_standby_names. */
#pragma once

#include "drivers/source/source.h"

struct standby_names {
    struct text_list names; /* by priority; to be freed */
    size_t needed;          /* for a commit */
    bool takes_any;         /* of them, and not the first */
};

struct standby_names standby_names_parse(const char *setting);
/* The place of the first name that matches, from 1, or 0. */
size_t standby_names_priority(const struct standby_names *self, const char *application);
