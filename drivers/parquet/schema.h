/* The fields of a Parquet file. The types are those that Iceberg has too. */
#pragma once

#include "frontier/base/bytes.h"

#define PARQUET_DECIMAL_DIGITS_MAX 38
#define PARQUET_DEPTH_MAX 8

/* Beside each is its value's form; see value.h. Numbers are little-endian unless it says otherwise. */
enum parquet_type {
    PARQUET_BOOLEAN,     /* one byte, 0 or 1 */
    PARQUET_INT,         /* 4 bytes */
    PARQUET_LONG,        /* 8 */
    PARQUET_FLOAT,       /* 4 */
    PARQUET_DOUBLE,      /* 8 */
    PARQUET_DECIMAL,     /* unscaled: an int to 9 digits, a long to 18, then the fewest big-endian bytes */
    PARQUET_DATE,        /* an int of days since 1970 */
    PARQUET_TIME,        /* a long of microseconds since midnight */
    PARQUET_TIMESTAMP,   /* a long of microseconds since 1970 */
    PARQUET_TIMESTAMPTZ, /* likewise, in UTC */
    PARQUET_STRING,      /* UTF-8 */
    PARQUET_BINARY,
    PARQUET_UUID,   /* 16 bytes */
    PARQUET_LIST,   /* one child, "element". No list or map is inside another */
    PARQUET_MAP,    /* two children: "key", which is required, and "value" */
    PARQUET_STRUCT, /* at least one child */
};

/* A schema is a struct, whose children are the file's top-level fields. */
struct parquet_field {
    char *name;
    int32_t id; /* 0 for none */
    enum parquet_type type;
    uint8_t precision; /* of a decimal */
    uint8_t scale;
    bool is_required;
    VECTOR(struct parquet_field) children;
};

/* An optional child without an id. It is valid until the next is added. */
struct parquet_field *parquet_field_add(struct parquet_field *parent, const char *name,
                                        enum parquet_type type);
struct parquet_field parquet_field_copy(const struct parquet_field *field);
void parquet_field_free(struct parquet_field *field);

/* The place of a child, or -1. */
int parquet_field_find(const struct parquet_field *parent, const char *name);
int parquet_field_find_id(const struct parquet_field *parent, int32_t id);

/* Whether the two are stored alike. Names and ids do not count. */
bool parquet_field_same_type(const struct parquet_field *a, const struct parquet_field *b);
/* The length of each value, or 0 if they vary. */
size_t parquet_field_width(const struct parquet_field *field);
/* A leaf is a field without children. A row group has a chunk for each, in depth-first order. */
size_t parquet_field_leaves(const struct parquet_field *field);
/* How many leaves come before a child. */
size_t parquet_field_first_leaf(const struct parquet_field *parent, size_t child);
