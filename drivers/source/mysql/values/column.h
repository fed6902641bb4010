/* One description of a column, whether it comes from a table map or from information_schema. */
#pragma once

#include "drivers/source/mysql/binlog/table_map.h"
#include "drivers/source/mysql/values/charsets.h"
#include "frontier/schema/layout.h"

/* These numbers are stored. */
enum mysql_kind {
    KIND_INTEGER, /* size: its bytes */
    KIND_DECIMAL, /* size: its digits; scale */
    KIND_FLOAT,
    KIND_DOUBLE,
    KIND_BIT, /* size: its bits */
    KIND_YEAR,
    KIND_DATE,
    KIND_TIME,      /* scale */
    KIND_DATETIME,  /* scale */
    KIND_TIMESTAMP, /* scale */
    KIND_CHAR,      /* size: its most bytes; charset, which is binary for BINARY */
    KIND_VARCHAR,   /* likewise */
    KIND_BLOB,      /* size: the bytes of its length; charset, which is not binary for TEXT */
    KIND_ENUM,      /* labels */
    KIND_SET,       /* labels */
    KIND_JSON,      /* MySQL's */
    KIND_GEOMETRY,
    KIND_VECTOR,
    /* MariaDB logs these as LONGTEXT or BINARY; see mysql_column_complete. */
    KIND_JSON_TEXT,
    KIND_UUID,
    KIND_INET4,
    KIND_INET6,
};

#define MYSQL_CHARSET_NAME_SIZE 33
#define MYSQL_SECOND_DIGITS_MAX 6

struct mysql_column {
    char *name;
    enum mysql_kind kind;
    uint32_t size;
    uint8_t scale;
    bool is_unsigned;
    bool is_nullable;
    bool is_compressed;  /* MariaDB's COMPRESSED */
    bool has_old_format; /* a time as it was stored before MySQL 5.6 and MariaDB 10.1 */
    bool is_skipped;     /* set by the caller: it is in the log's rows, but in no tuple, line or layout */
    bool is_generated;   /* set by the caller, and not stored */
    bool is_in_key;      /* set by the caller, and not stored: values that differ get texts that differ */
    char charset[MYSQL_CHARSET_NAME_SIZE]; /* empty for a kind without one */
    struct text_list labels; /* in UTF-8; information_schema has ? for a character above U+FFFF */
};

struct mysql_columns {
    struct mysql_column *items;
    size_t count;
};

/* What mysql_column_from_schema takes, in this order, from information_schema.COLUMNS. */
#define MYSQL_COLUMN_FACTS_SQL                                                                      \
    "COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, CHARACTER_OCTET_LENGTH, NUMERIC_PRECISION, " \
    "NUMERIC_SCALE, DATETIME_PRECISION, CHARACTER_SET_NAME"
#define MYSQL_COLUMN_FACTS 9

/* A null fact is NULL. `is_checked_as_json` is for MariaDB, where a JSON column is a LONGTEXT with the check
 * json_valid(`name`). A type that is not known is an ERROR_FATAL that names it. Free the column either way.
 */
bool mysql_column_from_schema(const char *const facts[MYSQL_COLUMN_FACTS], bool is_checked_as_json,
                              struct mysql_column *column, struct error *error);
/* The map must have names. Free the columns either way. */
bool mysql_columns_from_map(const struct table_map *map, struct charsets *charsets,
                            struct mysql_columns *columns, struct error *error);
/* Gives a column from MariaDB's log what that does not say, if the catalog's column of that name is stored in
 * the same way: that it is JSON, a UUID or an address, and the scale of a time in the old format. */
void mysql_column_complete(struct mysql_column *logged, const struct mysql_column *known);
/* Whether mysql_column_complete could change it. */
bool mysql_column_is_ambiguous(const struct mysql_column *logged);

/* Its values are bytes, and not text. */
bool mysql_column_is_binary(const struct mysql_column *column);
/* A CHAR, VARCHAR or TEXT. */
bool mysql_column_is_text(const struct mysql_column *column);
/* Of the same type. Names, nullability, labels and the way of storing do not count. */
bool mysql_column_same_type(const struct mysql_column *a, const struct mysql_column *b);
/* Whether an ALTER from one type to the other leaves the text of every value as it was. Labels count, so
 * both should come from table maps, or both from information_schema. */
bool mysql_column_keeps_values(const struct mysql_column *before, const struct mysql_column *after);
/* For messages, such as "decimal(10,2)". */
void mysql_column_describe(const struct mysql_column *column, struct buffer *text);
/* Adds it with its shape and type. The result is valid until the next is added. */
struct column *mysql_column_add_to_layout(const struct mysql_column *column, uint32_t id,
                                          struct layout *layout);

struct mysql_column mysql_column_copy(const struct mysql_column *column);
void mysql_column_code(struct codec *codec, struct mysql_column *column);
void mysql_column_free(struct mysql_column *column);
struct mysql_columns mysql_columns_copy(const struct mysql_columns *columns);
void mysql_columns_free(struct mysql_columns *columns);
