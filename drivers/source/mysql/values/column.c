#include "drivers/source/mysql/values/column.h"

#include <stdio.h>

#define FLOAT_ARRAY_SHAPE "a,n"

static const struct kind_facts {
    const char *name;
    enum shape_kind shape;
    enum type_kind type;
} kinds[] = {
    [KIND_INTEGER] = {"int", SHAPE_NUMBER, TYPE_INTEGER},
    [KIND_DECIMAL] = {"decimal", SHAPE_NUMBER, TYPE_DECIMAL},
    [KIND_FLOAT] = {"float", SHAPE_NUMBER, TYPE_FLOAT},
    [KIND_DOUBLE] = {"double", SHAPE_NUMBER, TYPE_FLOAT},
    [KIND_BIT] = {"bit", SHAPE_NUMBER, TYPE_UNSIGNED},
    [KIND_YEAR] = {"year", SHAPE_NUMBER, TYPE_INTEGER},
    [KIND_DATE] = {"date", SHAPE_TEXT, TYPE_DATE},
    [KIND_TIME] = {"time", SHAPE_TEXT, TYPE_INTERVAL}, /* it has a sign, and up to 838 hours */
    [KIND_DATETIME] = {"datetime", SHAPE_TIMESTAMP, TYPE_TIMESTAMP},
    [KIND_TIMESTAMP] = {"timestamp", SHAPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ},
    [KIND_CHAR] = {"char", SHAPE_TEXT, TYPE_STRING},
    [KIND_VARCHAR] = {"varchar", SHAPE_TEXT, TYPE_STRING},
    [KIND_BLOB] = {"text", SHAPE_TEXT, TYPE_STRING},
    [KIND_ENUM] = {"enum", SHAPE_TEXT, TYPE_STRING},
    [KIND_SET] = {"set", SHAPE_TEXT, TYPE_STRING},
    [KIND_JSON] = {"json", SHAPE_JSON, TYPE_JSON},
    [KIND_GEOMETRY] = {"geometry", SHAPE_TEXT, TYPE_BINARY},
    [KIND_VECTOR] = {"vector", SHAPE_ARRAY, TYPE_LIST},
    [KIND_JSON_TEXT] = {"json", SHAPE_JSON, TYPE_JSON},
    [KIND_UUID] = {"uuid", SHAPE_TEXT, TYPE_UUID},
    [KIND_INET4] = {"inet4", SHAPE_TEXT, TYPE_STRING},
    [KIND_INET6] = {"inet6", SHAPE_TEXT, TYPE_STRING},
};

static bool is_string(const struct mysql_column *column)
{
    return column->kind >= KIND_CHAR && column->kind <= KIND_BLOB;
}

bool mysql_column_is_binary(const struct mysql_column *column)
{
    return column->kind == KIND_GEOMETRY || (is_string(column) && strcmp(column->charset, "binary") == 0);
}

bool mysql_column_is_text(const struct mysql_column *column)
{
    return is_string(column) && !mysql_column_is_binary(column);
}

bool mysql_column_same_type(const struct mysql_column *a, const struct mysql_column *b)
{
    bool has_size = a->kind == KIND_INTEGER || a->kind == KIND_DECIMAL || a->kind == KIND_BIT || is_string(a);
    return a->kind == b->kind && (!has_size || a->size == b->size) && a->scale == b->scale &&
           a->is_unsigned == b->is_unsigned && strcmp(a->charset, b->charset) == 0;
}

static uint64_t most_bytes(const struct mysql_column *column)
{
    return column->kind == KIND_BLOB ? (UINT64_C(1) << 8 * column->size) - 1 : column->size;
}

/* A CHAR loses the spaces at its end, and a BINARY is filled with zeros. */
static bool keeps_strings(const struct mysql_column *before, const struct mysql_column *after)
{
    if (after->kind == KIND_CHAR && (before->kind != KIND_CHAR || mysql_column_is_binary(after)))
        return mysql_column_same_type(before, after);
    /* A TEXT is limited in bytes, and a VARCHAR in characters, of up to four bytes. */
    if (before->kind == KIND_BLOB && after->kind != KIND_BLOB && mysql_column_is_text(after) &&
        most_bytes(after) / 4 < most_bytes(before))
        return false;
    if (strcmp(before->charset, after->charset) == 0)
        return most_bytes(after) >= most_bytes(before);
    if (strcmp(before->charset, "utf8mb3") != 0 || strcmp(after->charset, "utf8mb4") != 0)
        return false;
    if (after->kind == KIND_BLOB)
        return most_bytes(after) >= most_bytes(before);
    return most_bytes(after) / 4 >= most_bytes(before) / (before->kind == KIND_BLOB ? 1 : 3);
}

/* A SET's text has its labels in their order, so that must stay too. */
static bool keeps_labels(const struct text_list *before, const struct text_list *after)
{
    size_t kept = 0;
    VECTOR_EACH (label, *after)
        kept += kept < before->count && strcmp(*label, before->items[kept]) == 0;
    return kept == before->count;
}

bool mysql_column_keeps_values(const struct mysql_column *before, const struct mysql_column *after)
{
    if (is_string(before) && is_string(after))
        return keeps_strings(before, after);
    if (before->kind != after->kind)
        return false;
    switch (before->kind) {
    case KIND_INTEGER:
        return before->is_unsigned == after->is_unsigned ? after->size >= before->size
                                                         : before->is_unsigned && after->size > before->size;
    case KIND_DECIMAL:
    case KIND_BIT:
        return after->scale == before->scale && after->size >= before->size;
    case KIND_DATETIME:
    case KIND_TIMESTAMP:
        return after->scale >= before->scale;
    case KIND_ENUM:
    case KIND_SET:
        return keeps_labels(&before->labels, &after->labels);
    default:
        return mysql_column_same_type(before, after);
    }
}

void mysql_column_describe(const struct mysql_column *column, struct buffer *text)
{
    static const char *const widths[] = {"", "tiny", "small", "medium", "", "", "", "", "big"};
    static const char *const blob_widths[] = {"", "tiny", "", "medium", "long"};
    const char *name = kinds[column->kind].name;
    bool is_binary = is_string(column) && mysql_column_is_binary(column);
    if (column->kind == KIND_INTEGER)
        buffer_printf(text, "%sint%s", widths[column->size], column->is_unsigned ? " unsigned" : "");
    else if (column->kind == KIND_DECIMAL)
        buffer_printf(text, "decimal(%u,%u)", column->size, column->scale);
    else if (column->kind == KIND_BLOB)
        buffer_printf(text, "%s%s", blob_widths[column->size], is_binary ? "blob" : name);
    else if (is_binary)
        buffer_printf(text, "%sbinary(%u)", column->kind == KIND_VARCHAR ? "var" : "", column->size);
    else if (is_string(column))
        buffer_printf(text, "%s of %u bytes", name, column->size);
    else if (column->kind == KIND_BIT || column->scale > 0)
        buffer_printf(text, "%s(%u)", name, column->kind == KIND_BIT ? column->size : column->scale);
    else
        buffer_append_text(text, name);
    if (is_string(column) && !is_binary)
        buffer_printf(text, " in %s", column->charset);
}

static struct data_type float_type(uint32_t bits)
{
    return (struct data_type){.kind = TYPE_FLOAT, .spelling = SPELLING_SHORTEST, .precision = bits};
}

static struct data_type type_of(const struct mysql_column *column)
{
    struct data_type type = {.kind = kinds[column->kind].type};
    if (mysql_column_is_binary(column))
        return (struct data_type){.kind = TYPE_BINARY, .spelling = SPELLING_HEX};
    switch (column->kind) {
    case KIND_INTEGER:
        type.kind = column->is_unsigned ? TYPE_UNSIGNED : TYPE_INTEGER;
        type.precision = 8 * column->size;
        break;
    case KIND_DECIMAL:
    case KIND_BIT:
        type.precision = column->size;
        type.scale = column->scale;
        break;
    case KIND_FLOAT:
    case KIND_DOUBLE:
        return float_type(column->kind == KIND_DOUBLE ? 64 : 32);
    case KIND_YEAR:
        type.precision = 16;
        break;
    case KIND_VECTOR:
        type.spelling = SPELLING_BRACES;
        type.delimiter = ',';
        data_type_add_child(&type, "element", float_type(32));
        break;
    default:
        type.precision = column->scale;
        type.spelling = column->kind == KIND_TIME ? SPELLING_CLOCK : SPELLING_PLAIN;
    }
    return type;
}

struct column *mysql_column_add_to_layout(const struct mysql_column *column, uint32_t id,
                                          struct layout *layout)
{
    const char shape[] = {(char)kinds[column->kind].shape, '\0'};
    struct data_type type = type_of(column);
    uint32_t source_type = (uint32_t)type.kind << 16 | type.precision << 8 | column->scale;
    struct column *added = layout_add_column(
        layout, column->name, column->kind == KIND_VECTOR ? FLOAT_ARRAY_SHAPE : shape, source_type);
    column_describe(added, id, !column->is_nullable, type);
    return added;
}

struct mysql_column mysql_column_copy(const struct mysql_column *column)
{
    struct mysql_column copy = *column;
    copy.name = text_copy(column->name);
    copy.labels = text_list_copy(&column->labels);
    return copy;
}

/* The sizes by which other code indexes or shifts. */
static bool has_possible_sizes(const struct mysql_column *column)
{
    if (column->kind == KIND_DECIMAL)
        return column->scale <= column->size && column->size <= 65;
    uint32_t most = column->kind == KIND_INTEGER ? 8 : column->kind == KIND_BLOB ? 4 : UINT16_MAX;
    return column->size <= most && column->scale <= MYSQL_SECOND_DIGITS_MAX;
}

void mysql_column_code(struct codec *codec, struct mysql_column *column)
{
    char *charset = codec->output != NULL ? column->charset : NULL;
    codec_text(codec, &column->name);
    CODEC_ENUM(codec, column->kind, KIND_INET6);
    codec_u32(codec, &column->size);
    codec_u8(codec, &column->scale);
    codec_bool(codec, &column->is_unsigned);
    codec_bool(codec, &column->is_nullable);
    codec_bool(codec, &column->is_compressed);
    codec_bool(codec, &column->has_old_format);
    codec_bool(codec, &column->is_skipped);
    codec_text(codec, &charset);
    codec_text_list(codec, &column->labels);
    if (codec->output != NULL)
        return;
    snprintf(column->charset, sizeof column->charset, "%s", charset);
    free(charset);
    codec->failed |= !has_possible_sizes(column);
}

void mysql_column_free(struct mysql_column *column)
{
    free(column->name);
    column->name = NULL;
    text_list_free(&column->labels);
}

struct mysql_columns mysql_columns_copy(const struct mysql_columns *columns)
{
    struct mysql_columns copy = {0};
    VECTOR_EACH (column, *columns)
        *VECTOR_PUSH(copy) = mysql_column_copy(column);
    return copy;
}

void mysql_columns_free(struct mysql_columns *columns)
{
    VECTOR_EACH (column, *columns)
        mysql_column_free(column);
    VECTOR_FREE(*columns);
}
