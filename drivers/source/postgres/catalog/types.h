/* The database's types, as far as they decide how a value becomes JSON. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

#define FIRST_USER_OID 16384

struct type_part {
    char *name;
    uint32_t oid;     /* a field's type, or a label's own id */
    uint32_t version; /* the transaction that last named a label */
};

struct type {
    uint32_t oid;
    char category;  /* pg_type.typtype, or 'a' for an array */
    uint32_t inner; /* an array's element, a domain's base, a range's subtype */
    char delimiter;
    uint32_t fields_ever; /* of a composite, the dropped ones included */
    char *name;
    char *json_cast;                /* the function through which to_json passes it; empty for none */
    VECTOR(struct type_part) parts; /* a composite's fields, or an enum's labels */
};

/* Sorted by oid. */
struct types {
    struct type *items;
    size_t count;
};

/* Adds the types that `oids_sql` selects, and those that they are made of. */
bool types_load(struct types *types, struct database *database, PGconn *connection, const char *oids_sql);
void types_free(struct types *types);
const struct type *types_find(const struct types *types, uint32_t oid);
/* What is left of a type without its domains. NULL if it is unknown. */
const struct type *types_base(const struct types *types, uint32_t oid);

/* To be freed. An unknown type is text. If to_json cannot be matched, `*culprit` is set to the reason's type.
 */
char *types_shape(const struct types *types, uint32_t oid, const struct type **culprit);

/* For bsearch and qsort over structures that start with an oid. */
int compare_oids(const void *a, const void *b);
