#include "drivers/source/mysql/inspector/value_sql.h"

#include <math.h>

#include "drivers/source/mysql/connection/client.h"
#include "drivers/source/mysql/values/binary_json.h"
#include "frontier/base/shortest.h"

static bool is_binary(const struct mysql_column *column)
{
    return column->kind == KIND_GEOMETRY ||
           (column->kind >= KIND_CHAR && column->kind <= KIND_BLOB && strcmp(column->charset, "binary") == 0);
}

static char *moment_sql(const struct mysql_column *column, const char *name, bool is_hashed)
{
    char *text = column->scale > 0
                     ? text_format("TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM CAST(%s AS CHAR)))", name)
                     : text_format("CAST(%s AS CHAR)", name);
    const char *zone = column->kind == KIND_DATETIME ? "" : is_hashed ? "+00" : "Z";
    char *sql =
        text_format("IF(LOCATE('-00', LEFT(CAST(%s AS CHAR), 10)), %s, CONCAT(REPLACE(%s, ' ', '%s'), '%s'))",
                    name, text, text, is_hashed ? " " : "T", zone);
    free(text);
    return sql;
}

static char *text_sql(const struct mysql_column *column, const char *name, bool is_hashed)
{
    if (is_binary(column))
        return text_format("CONCAT('\\\\x', LOWER(HEX(%s)))", name);
    switch (column->kind) {
    case KIND_INTEGER:
    case KIND_DECIMAL:
    case KIND_BIT:
        return text_format("CAST(%s + 0 AS CHAR)", name);
    case KIND_YEAR:
        return text_format(column->size == 2 ? "REPLACE(YEAR(%s), '1900', '0')" : "CAST(%s + 0 AS CHAR)",
                           name);
    case KIND_FLOAT:
    case KIND_DOUBLE:
        return text_format("CAST(%s AS DOUBLE)", name); /* as CHAR, MySQL would cut it to 22 characters */
    case KIND_VECTOR:
        return text_format("HEX(%s)", name);
    case KIND_DATETIME:
    case KIND_TIMESTAMP:
        return moment_sql(column, name, is_hashed);
    default:
        return text_format("CAST(%s AS CHAR)", name);
    }
}

char *value_sql(const struct mysql_column *column, bool is_hashed, enum value_finish *finish)
{
    char *name = sql_quote_name(column->name);
    char *text = text_sql(column, name, is_hashed);
    char *sql = NULL;
    *finish = column->kind == KIND_FLOAT                 ? FINISH_FLOAT
              : column->kind == KIND_VECTOR              ? FINISH_VECTOR
              : column->kind == KIND_DOUBLE && is_hashed ? FINISH_DOUBLE
                                                         : FINISH_NONE;
    if (*finish != FINISH_NONE || (!is_hashed && (column->kind <= KIND_YEAR || column->kind == KIND_JSON)))
        sql = text_copy(text);
    else if (is_hashed)
        sql = text_format("CONCAT('\"', LOWER(HEX(%s)), '\"')", text);
    else if (column->kind == KIND_JSON_TEXT)
        sql = text_format("IF(JSON_VALID(%s), %s, JSON_QUOTE(%s))", text, text, text);
    else
        sql = text_format("JSON_QUOTE(%s)", text);
    free(text);
    free(name);
    return sql;
}

/* Only the text that is hashed has to be the feed's own to the letter. */
static void append_float(float value, bool is_hashed, struct buffer *text)
{
    char digits[SHORTEST_TEXT_MAX];
    if (is_hashed) {
        buffer_append(text, digits,
                      (size_t)(shortest_put_float((uint8_t *)digits, value) - (uint8_t *)digits));
        return;
    }
    if (!isfinite(value)) {
        buffer_append_text(text, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    int decimals = 0;
    do
        snprintf(digits, sizeof digits, "%.*e", decimals++, (double)value);
    while (strtof(digits, NULL) != value);
    buffer_append_text(text, digits);
}

static void append_vector(const char *hex, bool is_hashed, struct buffer *text)
{
    buffer_append_text(text, is_hashed ? "{" : "[");
    for (size_t at = 0, length = strlen(hex); at + 8 <= length; at += 8) {
        char digits[9] = {0};
        memcpy(digits, hex + at, 8);
        uint32_t bits = __builtin_bswap32((uint32_t)strtoul(digits, NULL, 16));
        float value = 0;
        memcpy(&value, &bits, sizeof value);
        buffer_append_text(text, at > 0 ? "," : "");
        append_float(value, is_hashed, text);
    }
    buffer_append_text(text, is_hashed ? "}" : "]");
}

void value_append_text(struct slice text, bool is_hashed, struct buffer *json)
{
    if (!is_hashed) {
        json_string_append(text, json);
        return;
    }
    buffer_append_byte(json, '"');
    for (size_t at = 0; at < text.length; at++)
        buffer_printf(json, "%02x", text.data[at]);
    buffer_append_byte(json, '"');
}

void value_finish(enum value_finish finish, bool is_hashed, const char *text, struct buffer *json)
{
    if (finish == FINISH_NONE) {
        buffer_append_text(json, text);
        return;
    }
    struct buffer value = {0};
    uint8_t *room = buffer_reserve(&value, SHORTEST_TEXT_MAX);
    if (finish == FINISH_VECTOR)
        append_vector(text, is_hashed, &value);
    else if (finish == FINISH_FLOAT)
        append_float((float)strtod(text, NULL) + 0.0F, is_hashed, &value);
    else
        value.length = (size_t)(shortest_put_double(room, strtod(text, NULL) + 0.0) - room);
    if (is_hashed)
        value_append_text(buffer_slice(&value), true, json);
    else
        buffer_append(json, value.data, value.length);
    buffer_free(&value);
}
