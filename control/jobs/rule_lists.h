/* A feed's --exclude-column and --hash-column, in the words that were used. */
#pragma once

#include <jansson.h>

#include "frontier/base/error.h"

struct rule_lists {
    struct text_list excluded;
    struct text_list hashed;
};

static inline bool rule_lists_are_empty(const struct rule_lists *self)
{
    return self->excluded.count + self->hashed.count == 0;
}

/* These two are for the fields "excluded_columns" and "hashed_columns". The second returns the object. */
bool rule_lists_read(struct rule_lists *self, const json_t *object, struct error *error);
json_t *rule_lists_add_to(const struct rule_lists *self, json_t *object);
struct rule_lists rule_lists_copy(const struct rule_lists *self);
void rule_lists_free(struct rule_lists *self);

/* Applies "drop_column_rules", "hash_columns" and "exclude_columns", and adds their number to `changes`. */
bool rule_lists_alter(struct rule_lists *self, const json_t *request, size_t *changes, struct error *error);
/* Checks them, and adds them to a source's options. */
bool rule_lists_assign(const struct rule_lists *self, struct text_list *options, struct error *error);
