/* The `delete_where` lines of one source's table, and the rows that they take. */
#pragma once

#include "frontier/schema/row_filter.h"
#include "tools/reader/parser.h"

struct deletion {
    struct timestamp time;
    struct row_filter filter;
};

/* Oldest first. All zeros is none. */
struct deletions {
    struct deletion *items;
    size_t count;
};

/* `json` is one that a row_reader has passed. */
void deletions_add(struct deletions *self, struct timestamp time, struct slice json);
void deletions_free(struct deletions *self);

/* A row's values as a JSON object. */
struct row_object {
    struct parser *parser; /* for scratch */
    struct slice text;
    bool is_bare;
};

/* The first that takes a row of this time, or NULL. */
const struct deletion *deletions_find(const struct deletions *self, struct timestamp time,
                                      struct row_object row);
