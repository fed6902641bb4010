/* Files of NAME = VALUE lines, as AWS's tools and kcat read them. A line may have any length, and a value
 * may hold any character, which INI libraries do not allow: a session token has a thousand. */
#pragma once

#include "frontier/base/error.h"

struct property {
    char *section; /* "" before the first */
    char *name;    /* PARENT.NAME for a line that is indented under one without a value */
    char *value;
    unsigned line;
};

struct properties {
    struct property *items;
    size_t count;
};

/* Free them either way. An error quotes nothing from the file. */
bool properties_read(struct properties *properties, const char *path, struct error *error);
/* The last such value, or NULL. */
const char *properties_find(const struct properties *properties, const char *section, const char *name);
void properties_free(struct properties *properties);
