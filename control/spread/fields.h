/* Plain structures to and from JSON, by one table for both ways. Nodes of two releases pass over each other's
 * unknown fields. */
#pragma once

#include "control/api/json_fields.h"

enum field_type {
    FIELD_FLAG,   /* bool */
    FIELD_NUMBER, /* any integer of 64 bits */
    FIELD_TEXT,   /* const char *, which reading borrows; may be NULL */
};

/* A table ends in one with no name. */
struct field {
    const char *name;
    enum field_type type;
    size_t offset;
};

#define FIELD_OF(owner, type, member)                         \
    {                                                         \
#member, FIELD_##type, offsetof(struct owner, member) \
    }

/* Returns the object. */
json_t *fields_write(const struct field *table, const void *owner, json_t *object);
void fields_read(const struct field *table, void *owner, const json_t *object);
/* For counters: adds how much each has grown. One that has fallen has started again from 0. */
void fields_add_growth(const struct field *table, void *owner, const json_t *object, const json_t *earlier);
