/* The two places from which a column's description comes. */
#include <stdio.h>

#include "drivers/source/mysql/values/column.h"

#define LONG_PREFIX_SIZE 4
#define UUID_SIZE 16
#define INET4_SIZE 4

enum fact {
    FACT_NAME,
    FACT_DATA_TYPE,
    FACT_COLUMN_TYPE,
    FACT_IS_NULLABLE,
    FACT_BYTES,
    FACT_DIGITS,
    FACT_SCALE,
    FACT_SECOND_DIGITS,
    FACT_CHARSET,
};

static const struct named_type {
    const char *name;
    enum mysql_kind kind;
    uint32_t size;
} named_types[] = {
    {"tinyint", KIND_INTEGER, 1},
    {"smallint", KIND_INTEGER, 2},
    {"mediumint", KIND_INTEGER, 3},
    {"int", KIND_INTEGER, 4},
    {"bigint", KIND_INTEGER, 8},
    {"decimal", KIND_DECIMAL, 0},
    {"float", KIND_FLOAT, 0},
    {"double", KIND_DOUBLE, 0},
    {"bit", KIND_BIT, 0},
    {"year", KIND_YEAR, 0},
    {"date", KIND_DATE, 0},
    {"time", KIND_TIME, 0},
    {"datetime", KIND_DATETIME, 0},
    {"timestamp", KIND_TIMESTAMP, 0},
    {"char", KIND_CHAR, 0},
    {"binary", KIND_CHAR, 0},
    {"varchar", KIND_VARCHAR, 0},
    {"varbinary", KIND_VARCHAR, 0},
    {"tinytext", KIND_BLOB, 1},
    {"tinyblob", KIND_BLOB, 1},
    {"text", KIND_BLOB, 2},
    {"blob", KIND_BLOB, 2},
    {"mediumtext", KIND_BLOB, 3},
    {"mediumblob", KIND_BLOB, 3},
    {"longtext", KIND_BLOB, 4},
    {"longblob", KIND_BLOB, 4},
    {"enum", KIND_ENUM, 0},
    {"set", KIND_SET, 0},
    {"json", KIND_JSON, LONG_PREFIX_SIZE},
    {"vector", KIND_VECTOR, LONG_PREFIX_SIZE},
    {"geometry", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"point", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"linestring", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"polygon", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"multipoint", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"multilinestring", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"multipolygon", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"geomcollection", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"geometrycollection", KIND_GEOMETRY, LONG_PREFIX_SIZE},
    {"uuid", KIND_UUID, UUID_SIZE},
    {"inet4", KIND_INET4, INET4_SIZE},
    {"inet6", KIND_INET6, UUID_SIZE},
};

/* A size of 0 is the map's own. */
static const struct logged_type {
    enum mysql_kind kind;
    uint32_t size;
} logged_types[256] = {
    [FIELD_TINY] = {KIND_INTEGER, 1},
    [FIELD_SHORT] = {KIND_INTEGER, 2},
    [FIELD_INT24] = {KIND_INTEGER, 3},
    [FIELD_LONG] = {KIND_INTEGER, 4},
    [FIELD_LONGLONG] = {KIND_INTEGER, 8},
    [FIELD_DECIMAL] = {KIND_DECIMAL, 0},
    [FIELD_FLOAT] = {KIND_FLOAT, 0},
    [FIELD_DOUBLE] = {KIND_DOUBLE, 0},
    [FIELD_BIT] = {KIND_BIT, 0},
    [FIELD_YEAR] = {KIND_YEAR, 0},
    [FIELD_DATE] = {KIND_DATE, 0},
    [FIELD_NEWDATE] = {KIND_DATE, 0},
    [FIELD_TIME] = {KIND_TIME, 0},
    [FIELD_OLD_TIME] = {KIND_TIME, 0},
    [FIELD_DATETIME] = {KIND_DATETIME, 0},
    [FIELD_OLD_DATETIME] = {KIND_DATETIME, 0},
    [FIELD_TIMESTAMP] = {KIND_TIMESTAMP, 0},
    [FIELD_OLD_TIMESTAMP] = {KIND_TIMESTAMP, 0},
    [FIELD_CHAR] = {KIND_CHAR, 0},
    [FIELD_VARCHAR] = {KIND_VARCHAR, 0},
    [FIELD_COMPRESSED_VARCHAR] = {KIND_VARCHAR, 0},
    [FIELD_BLOB] = {KIND_BLOB, 0},
    [FIELD_COMPRESSED_BLOB] = {KIND_BLOB, 0},
    [FIELD_ENUM] = {KIND_ENUM, 0},
    [FIELD_SET] = {KIND_SET, 0},
    [FIELD_JSON] = {KIND_JSON, 0},
    [FIELD_GEOMETRY] = {KIND_GEOMETRY, 0},
    [FIELD_VECTOR] = {KIND_VECTOR, 0},
};

static bool has_charset(enum mysql_kind kind)
{
    return kind >= KIND_CHAR && kind <= KIND_SET;
}

/* Before 8.0.30, MySQL calls utf8mb3 by its older name. */
static void set_charset(struct mysql_column *column, const char *name)
{
    snprintf(column->charset, sizeof column->charset, "%s", strcmp(name, "utf8") == 0 ? "utf8mb3" : name);
}

static uint32_t number_of(const char *fact)
{
    return fact != NULL ? (uint32_t)strtoul(fact, NULL, 10) : 0;
}

/* From enum('a','it''s'). */
static void take_labels(const char *type, struct text_list *labels)
{
    struct buffer label = {0};
    for (const char *at = strchr(type, '\''); at != NULL; at = *at != '\0' ? strchr(at + 1, '\'') : NULL) {
        label.length = 0;
        for (at++; *at != '\0' && (*at != '\'' || at[1] == '\''); at++) {
            bool is_escape = *at == '\\' && at[1] != '\0';
            at += is_escape || *at == '\'';
            buffer_append_byte(&label, is_escape && *at == 'n'   ? '\n'
                                       : is_escape && *at == 'r' ? '\r'
                                                                 : (uint8_t)*at);
        }
        text_list_add(labels, buffer_text(&label));
    }
    buffer_free(&label);
}

static void take_modifiers(const char *const facts[MYSQL_COLUMN_FACTS], struct mysql_column *column)
{
    const char *type = facts[FACT_COLUMN_TYPE];
    enum mysql_kind kind = column->kind;
    if (kind == KIND_INTEGER) {
        column->is_unsigned = strstr(type, "unsigned") != NULL;
    } else if (kind == KIND_DECIMAL || kind == KIND_BIT) {
        column->size = number_of(facts[FACT_DIGITS]);
        column->scale = (uint8_t)number_of(facts[FACT_SCALE]);
    } else if (kind == KIND_YEAR) {
        column->size = strcmp(type, "year(2)") == 0 ? 2 : 0;
    } else if (kind >= KIND_TIME && kind <= KIND_TIMESTAMP) {
        column->scale = (uint8_t)LESSER(number_of(facts[FACT_SECOND_DIGITS]), MYSQL_SECOND_DIGITS_MAX);
        column->has_old_format = strstr(type, "/*") != NULL;
    } else if (kind >= KIND_CHAR && kind <= KIND_BLOB) {
        column->size = kind == KIND_BLOB ? column->size : number_of(facts[FACT_BYTES]);
        column->is_compressed = strstr(type, "COMPRESSED") != NULL;
    } else if (kind == KIND_ENUM || kind == KIND_SET) {
        take_labels(type, &column->labels);
    }
}

bool mysql_column_from_schema(const char *const facts[MYSQL_COLUMN_FACTS], bool is_checked_as_json,
                              struct mysql_column *column, struct error *error)
{
    *column = (struct mysql_column){.name = text_copy(facts[FACT_NAME]),
                                    .is_nullable = strcmp(facts[FACT_IS_NULLABLE], "YES") == 0};
    const struct named_type *type = named_types;
    while (strcmp(type->name, facts[FACT_DATA_TYPE]) != 0)
        if (++type == named_types + COUNT_OF(named_types))
            return error_set(error, ERROR_FATAL, "column %s has the type %s, which Tidemark does not know",
                             column->name, facts[FACT_DATA_TYPE]);
    column->kind = type->kind;
    column->size = type->size;
    take_modifiers(facts, column);
    if (has_charset(column->kind))
        set_charset(column, facts[FACT_CHARSET] != NULL ? facts[FACT_CHARSET] : "binary");
    if (is_checked_as_json && mysql_column_is_ambiguous(column) && column->kind == KIND_BLOB)
        column->kind = KIND_JSON_TEXT;
    return true;
}

static bool take_text_facts(const struct mapped_column *mapped, struct charsets *charsets,
                            struct mysql_column *column, struct error *error)
{
    const char *name = charsets_name_of_collation(charsets, mapped->collation, error);
    if (name == NULL)
        return false;
    set_charset(column, name);
    if (mapped->labels.count == 0)
        return true;
    const struct charset *charset = charsets_find(charsets, name, error);
    if (charset == NULL)
        return false;
    VECTOR_EACH (label, mapped->labels) {
        struct buffer text = {0};
        charset_append(charset, *label, &text);
        *VECTOR_PUSH(column->labels) = buffer_text(&text);
    }
    return true;
}

bool mysql_columns_from_map(const struct table_map *map, struct charsets *charsets,
                            struct mysql_columns *columns, struct error *error)
{
    *columns = (struct mysql_columns){0};
    VECTOR_EACH (mapped, map->columns) {
        const struct logged_type *type = &logged_types[mapped->type];
        struct mysql_column *column = VECTOR_PUSH(*columns);
        *column = (struct mysql_column){
            .name = text_format("%.*s", (int)mapped->name.length, (const char *)mapped->name.data),
            .kind = type->kind,
            .size = type->size != 0 ? type->size : mapped->size,
            .scale = mapped->scale,
            .is_unsigned = type->kind == KIND_INTEGER && mapped->is_unsigned,
            .is_nullable = mapped->is_nullable,
            .is_compressed =
                mapped->type == FIELD_COMPRESSED_BLOB || mapped->type == FIELD_COMPRESSED_VARCHAR,
            .has_old_format = mapped->type == FIELD_OLD_TIME || mapped->type == FIELD_OLD_DATETIME ||
                              mapped->type == FIELD_OLD_TIMESTAMP,
        };
        column->size -= mapped->type == FIELD_COMPRESSED_VARCHAR; /* the map counts the byte of flags */
        if (has_charset(column->kind) && !take_text_facts(mapped, charsets, column, error))
            return false;
    }
    return true;
}

bool mysql_column_is_ambiguous(const struct mysql_column *logged)
{
    if (logged->kind == KIND_BLOB)
        return logged->size == LONG_PREFIX_SIZE && !mysql_column_is_binary(logged);
    if (logged->kind == KIND_CHAR)
        return mysql_column_is_binary(logged) && (logged->size == UUID_SIZE || logged->size == INET4_SIZE);
    return logged->has_old_format;
}

void mysql_column_complete(struct mysql_column *logged, const struct mysql_column *known)
{
    if (!mysql_column_is_ambiguous(logged))
        return;
    if (logged->has_old_format && known->kind == logged->kind) {
        logged->scale = known->scale;
    } else if (logged->kind == KIND_BLOB && known->kind == KIND_JSON_TEXT) {
        logged->kind = known->kind;
    } else if (logged->kind == KIND_CHAR && known->kind >= KIND_UUID && known->size == logged->size) {
        logged->kind = known->kind;
        logged->charset[0] = '\0';
    }
}
