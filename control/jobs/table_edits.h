/* Adds tables to a feed's lists, and drops them. A table has many spellings, so names are compared by the
 * topics that they stand for. A pattern is added or dropped as it is written. */
#pragma once

#include <jansson.h>

#include "frontier/base/error.h"

/* What the sources say that names stand for. All zeros says nothing. */
struct table_meanings {
    json_t *topics; /* from a name to an object, whose keys are its topics in the sources that have it */
    bool is_whole;  /* a name that has none is no table */
};

void table_meanings_add(struct table_meanings *self, const char *written, const char *topic);
/* For a source that cannot be asked: looks the names up among the topics that it has given. */
void table_meanings_guess(struct table_meanings *self, const struct text_list *names,
                          const struct text_list *topics);

struct table_edits {
    struct text_list added;
    struct text_list dropped;
};

/* Reads "add_tables" and "drop_tables". Free them either way. */
bool table_edits_read(struct table_edits *self, const json_t *request, struct error *error);
void table_edits_free(struct table_edits *self);
/* The names whose meanings matter: those of the edits, and those of the lists that may be the same tables. */
struct text_list table_edits_names(const struct table_edits *self, const struct text_list *tables,
                                   const struct text_list *excluded);
bool table_edits_apply(const struct table_edits *self, const struct table_meanings *meanings,
                       struct text_list *tables, struct text_list *excluded, struct error *error);
