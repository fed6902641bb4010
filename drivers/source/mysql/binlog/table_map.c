#include "drivers/source/mysql/binlog/table_map.h"

#include "drivers/source/mysql/binlog/cursor.h"

#define TABLE_COLUMNS_MAX 4096
#define SECOND_DIGITS_MAX 6
#define DECIMAL_DIGITS_MAX 65

enum optional_field {
    OPTIONAL_SIGNEDNESS = 1,
    OPTIONAL_USUAL_COLLATION,
    OPTIONAL_COLLATIONS,
    OPTIONAL_NAMES,
    OPTIONAL_SET_LABELS,
    OPTIONAL_ENUM_LABELS,
    OPTIONAL_KEY = 8,
    OPTIONAL_KEY_WITH_PREFIXES,
    OPTIONAL_USUAL_LABEL_COLLATION,
    OPTIONAL_LABEL_COLLATIONS,
};

/* An optional field has an entry for each column of one group. */
enum group {
    GROUP_NUMBERS = 1,
    GROUP_TEXTS = 2,
    GROUP_ENUMS = 4,
    GROUP_SETS = 8,
    GROUP_OTHERS = 16,
    GROUP_ALL = 31,
};

struct members {
    struct mapped_column **items;
    size_t count;
};

static enum group group_of(enum field_type type, bool is_mariadb)
{
    switch (type) {
    case FIELD_TINY:
    case FIELD_SHORT:
    case FIELD_INT24:
    case FIELD_LONG:
    case FIELD_LONGLONG:
    case FIELD_FLOAT:
    case FIELD_DOUBLE:
    case FIELD_DECIMAL:
    case FIELD_YEAR:
        return GROUP_NUMBERS;
    case FIELD_CHAR:
    case FIELD_VARCHAR:
    case FIELD_BLOB:
    case FIELD_VECTOR:
    case FIELD_COMPRESSED_BLOB:
    case FIELD_COMPRESSED_VARCHAR:
        return GROUP_TEXTS;
    case FIELD_GEOMETRY:
        return is_mariadb ? GROUP_TEXTS : GROUP_OTHERS;
    case FIELD_ENUM:
        return GROUP_ENUMS;
    case FIELD_SET:
        return GROUP_SETS;
    default:
        return GROUP_OTHERS;
    }
}

/* ENUM and SET are logged as CHAR. The first byte has the real type, and two more bits of a CHAR's size. */
static bool take_char_metadata(struct cursor *metadata, struct mapped_column *column)
{
    uint8_t first = cursor_byte(metadata);
    column->type = first | 0x30;
    column->size = cursor_byte(metadata) | (~first & 0x30U) << 4;
    return column->type == FIELD_CHAR || ((column->type == FIELD_ENUM || column->type == FIELD_SET) &&
                                          column->size >= 1 && column->size <= 8);
}

/* False for a type or a size that is not known. */
static bool take_metadata(struct cursor *metadata, struct mapped_column *column)
{
    switch (column->type) {
    case FIELD_TINY:
    case FIELD_SHORT:
    case FIELD_INT24:
    case FIELD_LONG:
    case FIELD_LONGLONG:
    case FIELD_YEAR:
    case FIELD_DATE:
    case FIELD_NEWDATE:
    case FIELD_OLD_TIME:
    case FIELD_OLD_DATETIME:
    case FIELD_OLD_TIMESTAMP:
        return true;
    case FIELD_FLOAT:
    case FIELD_DOUBLE:
        return cursor_byte(metadata) == (column->type == FIELD_FLOAT ? sizeof(float) : sizeof(double));
    case FIELD_TIME:
    case FIELD_DATETIME:
    case FIELD_TIMESTAMP:
        column->scale = cursor_byte(metadata);
        return column->scale <= SECOND_DIGITS_MAX;
    case FIELD_DECIMAL:
        column->size = cursor_byte(metadata);
        column->scale = cursor_byte(metadata);
        return column->size >= GREATER(column->scale, 1U) && column->size <= DECIMAL_DIGITS_MAX;
    case FIELD_BIT:
        column->size = cursor_byte(metadata);
        column->size += 8U * cursor_byte(metadata);
        return column->size >= 1 && column->size <= 64;
    case FIELD_VARCHAR:
    case FIELD_COMPRESSED_VARCHAR:
        column->size = (uint32_t)cursor_integer(metadata, 2);
        return column->type == FIELD_VARCHAR || column->size > 0;
    case FIELD_BLOB:
    case FIELD_COMPRESSED_BLOB:
    case FIELD_JSON:
    case FIELD_GEOMETRY:
    case FIELD_VECTOR:
        column->size = cursor_byte(metadata);
        return column->size >= 1 && column->size <= 4;
    case FIELD_CHAR:
        return take_char_metadata(metadata, column);
    default:
        return false;
    }
}

static void take_signedness(struct cursor *field, struct members members)
{
    struct slice bits = cursor_take(field, (members.count + 7) / 8);
    for (size_t index = 0; index < members.count && !field->failed; index++)
        members.items[index]->is_unsigned = bit_is_set(bits.data, index ^ 7);
}

/* The usual one, and then the members that have another. */
static void take_usual_collation(struct cursor *field, struct members members)
{
    uint32_t usual = (uint32_t)cursor_packed(field);
    VECTOR_EACH (member, members)
        (*member)->collation = usual;
    while (cursor_has_more(field)) {
        uint64_t index = cursor_packed(field);
        if (index >= members.count)
            field->failed = true;
        else
            members.items[index]->collation = (uint32_t)cursor_packed(field);
    }
}

static void take_labels(struct cursor *field, struct members members)
{
    VECTOR_EACH (member, members)
        for (uint64_t left = cursor_packed(field); left > 0 && !field->failed; left--)
            *VECTOR_PUSH((*member)->labels) = cursor_packed_text(field);
}

static void take_key(struct cursor *field, bool has_prefixes, struct table_map *map)
{
    while (cursor_has_more(field)) {
        uint64_t index = cursor_packed(field);
        if (has_prefixes)
            cursor_packed(field);
        field->failed |= index >= map->columns.count;
        *VECTOR_PUSH(map->key) = (uint32_t)index;
    }
}

static bool take_optional(uint8_t type, struct slice bytes, bool is_mariadb, struct table_map *map)
{
    static const unsigned groups[] = {
        [OPTIONAL_SIGNEDNESS] = GROUP_NUMBERS,
        [OPTIONAL_USUAL_COLLATION] = GROUP_TEXTS,
        [OPTIONAL_COLLATIONS] = GROUP_TEXTS,
        [OPTIONAL_NAMES] = GROUP_ALL,
        [OPTIONAL_SET_LABELS] = GROUP_SETS,
        [OPTIONAL_ENUM_LABELS] = GROUP_ENUMS,
        [OPTIONAL_KEY] = GROUP_ALL,
        [OPTIONAL_KEY_WITH_PREFIXES] = GROUP_ALL,
        [OPTIONAL_USUAL_LABEL_COLLATION] = GROUP_ENUMS | GROUP_SETS,
        [OPTIONAL_LABEL_COLLATIONS] = GROUP_ENUMS | GROUP_SETS,
    };
    if (type >= COUNT_OF(groups) || groups[type] == 0)
        return true;
    struct cursor field = cursor_at(bytes);
    struct members members = {0};
    VECTOR_EACH (column, map->columns)
        if ((group_of(column->type, is_mariadb) & groups[type]) != 0)
            *VECTOR_PUSH(members) = column;
    if (type == OPTIONAL_SIGNEDNESS) {
        take_signedness(&field, members);
    } else if (type == OPTIONAL_USUAL_COLLATION || type == OPTIONAL_USUAL_LABEL_COLLATION) {
        take_usual_collation(&field, members);
    } else if (type == OPTIONAL_COLLATIONS || type == OPTIONAL_LABEL_COLLATIONS) {
        VECTOR_EACH (member, members)
            (*member)->collation = (uint32_t)cursor_packed(&field);
    } else if (type == OPTIONAL_NAMES) {
        VECTOR_EACH (member, members)
            (*member)->name = cursor_packed_text(&field);
        map->lacks_names = false;
    } else if (type == OPTIONAL_SET_LABELS || type == OPTIONAL_ENUM_LABELS) {
        take_labels(&field, members);
    } else {
        take_key(&field, type == OPTIONAL_KEY_WITH_PREFIXES, map);
    }
    VECTOR_FREE(members);
    return !field.failed && field.rest.length == 0;
}

bool table_map_parse(struct slice description, bool is_mariadb, struct table_map *map, struct error *error)
{
    *map = (struct table_map){.lacks_names = true};
    struct cursor cursor = cursor_at(description);
    struct slice types = cursor_packed_text(&cursor);
    struct cursor metadata = cursor_at(cursor_packed_text(&cursor));
    struct slice nullable = cursor_take(&cursor, (types.length + 7) / 8);
    cursor.failed |= types.length == 0 || types.length > TABLE_COLUMNS_MAX;
    for (size_t index = 0; index < types.length && !cursor.failed; index++) {
        struct mapped_column *column = VECTOR_PUSH(map->columns);
        column->type = types.data[index];
        column->is_nullable = bit_is_set(nullable.data, index);
        if (!take_metadata(&metadata, column) && !metadata.failed)
            return error_set(error, ERROR_UNREADABLE,
                             "column %zu of a Table_map event has type %u, in a form that this version of "
                             "Tidemark cannot read",
                             index + 1, types.data[index]);
    }
    cursor.failed |= metadata.failed || metadata.rest.length > 0;
    while (cursor_has_more(&cursor)) {
        uint8_t type = cursor_byte(&cursor);
        bool is_sound = take_optional(type, cursor_packed_text(&cursor), is_mariadb, map);
        cursor.failed |= !is_sound;
    }
    return !cursor.failed ||
           error_set(error, ERROR_UNREADABLE, "a Table_map event is cut short or malformed");
}

void table_map_free(struct table_map *map)
{
    VECTOR_EACH (column, map->columns)
        VECTOR_FREE(column->labels);
    VECTOR_FREE(map->columns);
    VECTOR_FREE(map->key);
}
