/* A table as the log describes it. values/column.h says what its columns mean. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

/* The log's numbers for the ways in which a value is stored. */
enum field_type {
    FIELD_TINY = 1,
    FIELD_SHORT = 2,
    FIELD_LONG = 3,
    FIELD_FLOAT = 4,
    FIELD_DOUBLE = 5,
    FIELD_OLD_TIMESTAMP = 7,
    FIELD_LONGLONG = 8,
    FIELD_INT24 = 9,
    FIELD_DATE = 10,
    FIELD_OLD_TIME = 11,
    FIELD_OLD_DATETIME = 12,
    FIELD_YEAR = 13,
    FIELD_NEWDATE = 14,
    FIELD_VARCHAR = 15,
    FIELD_BIT = 16,
    FIELD_TIMESTAMP = 17,
    FIELD_DATETIME = 18,
    FIELD_TIME = 19,
    FIELD_COMPRESSED_BLOB = 140,
    FIELD_COMPRESSED_VARCHAR = 141,
    FIELD_VECTOR = 242,
    FIELD_JSON = 245,
    FIELD_DECIMAL = 246,
    FIELD_ENUM = 247,
    FIELD_SET = 248,
    FIELD_BLOB = 252,
    FIELD_CHAR = 254,
    FIELD_GEOMETRY = 255,
};

struct mapped_column {
    struct slice name;
    enum field_type type;
    /* The most bytes of a CHAR or VARCHAR, the bytes of an ENUM or SET, those of the length of a BLOB and its
     * like, the bits of a BIT, or the digits of a DECIMAL. */
    uint32_t size;
    uint8_t scale; /* digits after the point, or after the second */
    bool is_nullable;
    bool is_unsigned;
    uint32_t collation;          /* of text and labels; 0 for other types */
    VECTOR(struct slice) labels; /* in that character set */
};

/* Its slices point into the description. */
struct table_map {
    VECTOR(struct mapped_column) columns;
    VECTOR(uint32_t) key; /* the primary key's columns, or those of the unique key that stands for it */
    bool lacks_names;     /* binlog_row_metadata was not FULL, so its rows cannot be decoded */
};

/* Free the map either way. */
bool table_map_parse(struct slice description, bool is_mariadb, struct table_map *map, struct error *error);
void table_map_free(struct table_map *map);
