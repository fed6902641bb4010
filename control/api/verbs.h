/* What the control socket can be asked: a verb's name, and the function that answers it. */
#pragma once

#include <jansson.h>

#include "frontier/base/error.h"

/* A result that stands for one which switchboard_answer will give. */
#define ANSWER_FOLLOWS json_null()

struct verb {
    const char *name; /* such as "feed.list"; NULL ends a table */
    /* Returns a new reference to the result, or NULL with an error. It must not block. */
    json_t *(*answer)(void *context, const json_t *request, struct error *error);
};

struct verb_table {
    const struct verb *verbs;
    void *context;
};
