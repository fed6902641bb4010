/* The database's types, as far as they decide how a value is read. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

#define FIRST_USER_OID 16384
#define NESTING_MAX 60

enum builtin_oid {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT2VECTOR = 22,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_OID = 26,
    OID_OIDVECTOR = 30,
    OID_JSON = 114,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_VARCHAR = 1043,
    OID_DATE = 1082,
    OID_TIME = 1083,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_INTERVAL = 1186,
    OID_NUMERIC = 1700,
    OID_UUID = 2950,
    OID_JSONB = 3802,
};

struct type_part {
    char *name;
    uint32_t oid;     /* a field's type, or a label's own id */
    int32_t modifier; /* of a field's type */
    uint32_t version; /* the transaction that last named a label */
};

struct type {
    uint32_t oid;
    char category;    /* pg_type.typtype, or 'a' for an array */
    uint32_t inner;   /* an array's element, a domain's base, a range's subtype */
    int32_t modifier; /* of a domain's base */
    char delimiter;
    uint32_t fields_ever; /* of a composite, the dropped ones included */
    char *name;
    char *json_cast;                /* the function through which to_json passes it; empty for none */
    char *geometry_shape;           /* of PostGIS's geometry, if the role can read its SRIDs; else NULL */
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

static inline bool type_is_hstore(const struct type *type)
{
    return strcmp(type->json_cast, "hstore_to_json") == 0;
}

static inline bool type_is_geometry(const struct type *type)
{
    return strcmp(type->json_cast, "geometry_to_json") == 0;
}

/* Whether a geometry is anywhere in a value of this type. */
bool types_hold_geometry(const struct types *types, uint32_t oid);

/* To be freed. An unknown type is text, and so is one with a cast to json that only the database can run. If
 * there is no right shape, `*culprit` is set to the reason's type.
 */
char *types_shape(const struct types *types, uint32_t oid, const struct type **culprit);

/* For bsearch and qsort over structures that start with an oid. */
int compare_oids(const void *a, const void *b);
