#include "frontier/schema/layout.h"

enum layout_field {
    LAYOUT_TYPES = 1,
};

struct column *layout_add_column(struct layout *layout, const char *name, const char *shape,
                                 uint32_t source_type)
{
    struct column *column = VECTOR_PUSH(layout->columns);
    *column = (struct column){.name = text_copy(name), .shape = text_copy(shape), .source_type = source_type};
    return column;
}

void column_describe(struct column *column, uint32_t id, bool is_required, struct data_type type)
{
    data_type_free(&column->type);
    column->id = id;
    column->is_required = is_required;
    column->type = type;
}

void layout_copy_types(struct layout *layout, const struct layout *other)
{
    INVARIANT(layout->columns.count == other->columns.count);
    VECTOR_EACH (column, other->columns)
        column_describe(&layout->columns.items[column - other->columns.items], column->id,
                        column->is_required, data_type_copy(&column->type));
}

void layout_code(struct codec *codec, struct layout *layout)
{
    codec_text(codec, &layout->topic);
    CODEC_EACH (codec, column, layout->columns) {
        codec_text(codec, &column->name);
        codec_text(codec, &column->shape);
        codec_u32(codec, &column->source_type);
    }
    CODEC_EACH (codec, index, layout->key) {
        codec_u32(codec, index);
        codec->failed |= *index >= layout->columns.count;
        for (const uint32_t *earlier = layout->key.items; earlier < index; earlier++)
            codec->failed |= *earlier == *index;
    }
    codec->failed |= layout->columns.count > COLUMNS_MAX;
}

void layout_code_typed(struct codec *codec, struct layout *layout)
{
    layout_code(codec, layout);
    if (codec->output != NULL ? !layout_has_types(layout) : codec->input.length == 0)
        return;
    CODEC_FIELD (codec, LAYOUT_TYPES, true)
        VECTOR_EACH (column, layout->columns) {
            codec_u32(codec, &column->id);
            codec_bool(codec, &column->is_required);
            data_type_code(codec, &column->type);
        }
    codec_end_fields(codec);
}

void layout_free(struct layout *layout)
{
    VECTOR_EACH (column, layout->columns) {
        free(column->name);
        free(column->shape);
        data_type_free(&column->type);
    }
    VECTOR_FREE(layout->columns);
    VECTOR_FREE(layout->key);
    free(layout->topic);
    free(layout->default_schema);
    *layout = (struct layout){0};
}

bool layout_has_private_columns(const struct layout *layout)
{
    VECTOR_EACH (column, layout->columns)
        if (column->treatment != TREATMENT_PLAIN)
            return true;
    return false;
}

const struct column *layout_key_column_with(const struct layout *layout, enum treatment treatment)
{
    VECTOR_EACH (index, layout->key)
        if (layout->columns.items[*index].treatment == treatment)
            return &layout->columns.items[*index];
    return NULL;
}

struct layout layout_concealed(const struct layout *layout)
{
    struct layout shown = {.serial = layout->serial,
                           .table = layout->table,
                           .variant = layout->variant,
                           .topic = text_copy(layout->topic)};
    uint32_t places[COLUMNS_MAX] = {0};
    VECTOR_EACH (column, layout->columns) {
        places[column - layout->columns.items] = (uint32_t)shown.columns.count;
        if (column->treatment == TREATMENT_HASHED)
            column_describe(layout_add_column(&shown, column->name, (char[]){SHAPE_TEXT, '\0'}, 0),
                            column->id, column->is_required, (struct data_type){.kind = TYPE_STRING});
        else if (column->treatment == TREATMENT_PLAIN)
            column_describe(layout_add_column(&shown, column->name, column->shape, column->source_type),
                            column->id, column->is_required, data_type_copy(&column->type));
    }
    VECTOR_EACH (index, layout->key)
        if (layout->columns.items[*index].treatment != TREATMENT_EXCLUDED)
            *VECTOR_PUSH(shown.key) = places[*index];
    return shown;
}

void layout_list_add(struct buffer *list, const struct layout *layout)
{
    struct layout shown = layout_concealed(layout);
    struct buffer entry = {0};
    struct codec inner = codec_writer(&entry);
    struct codec outer = codec_writer(list);
    layout_code_typed(&inner, &shown);
    if (layout->default_schema != NULL)
        codec_text(&inner, (char **)&layout->default_schema);
    codec_buffer(&outer, &entry);
    layout_free(&shown);
    buffer_free(&entry);
}

bool layout_list_take(struct slice *list, struct layout *layout)
{
    struct buffer entry = {0};
    struct codec outer = codec_reader(*list);
    codec_buffer(&outer, &entry);
    *list = outer.input;
    struct codec inner = codec_reader(buffer_slice(&entry));
    *layout = (struct layout){0};
    layout_code_typed(&inner, layout);
    if (inner.input.length > 0)
        codec_text(&inner, &layout->default_schema);
    buffer_free(&entry);
    return !outer.failed && codec_finished(&inner) && layout_has_types(layout);
}

bool layout_has_types(const struct layout *layout)
{
    VECTOR_EACH (column, layout->columns)
        if (column->type.kind == TYPE_UNKNOWN)
            return false;
    return true;
}

size_t layout_shown_columns(const struct layout *layout)
{
    size_t count = layout->columns.count;
    return count - (count > 0 && layout->columns.items[count - 1].name[0] == '\0');
}

static uint64_t hash_typed(const char *name, const struct data_type *type, uint64_t id)
{
    uint8_t parts[13] = {(uint8_t)type->kind};
    store_le32(parts + 1, type->precision);
    store_le32(parts + 5, (uint32_t)type->scale);
    store_le32(parts + 9, (uint32_t)type->children.count);
    id = bytes_hash(parts, sizeof parts, bytes_hash(name, strlen(name), id));
    VECTOR_EACH (child, type->children)
        id = hash_typed(child->name, &child->type, id);
    return id;
}

uint64_t layout_typed_schema_id(const struct layout *layout)
{
    uint64_t id = 0;
    VECTOR_EACH (column, layout->columns)
        id = hash_typed(column->name, &column->type, id);
    VECTOR_EACH (index, layout->key)
        id = bytes_hash("key", strlen("key"), id + *index);
    return id;
}

uint64_t layout_schema_id(const struct layout *layout)
{
    uint64_t id = 0;
    VECTOR_EACH (column, layout->columns) {
        id = bytes_hash(column->name, strlen(column->name), id + column->source_type);
        id = bytes_hash(column->shape, strlen(column->shape), id);
    }
    return id;
}

static void append_escaped(struct buffer *topic, const char *name)
{
    for (const uint8_t *at = (const uint8_t *)name; *at != '\0'; at++) {
        uint8_t letter = *at | 0x20;
        if (*at >= 0x80 || *at == '_' || (*at >= '0' && *at <= '9') || (letter >= 'a' && letter <= 'z'))
            buffer_append_byte(topic, *at);
        else
            buffer_printf(topic, "%%%02X", *at);
    }
}

char *topic_of_table(const char *schema, const char *table)
{
    return topic_of_name(strcmp(schema, "public") != 0 ? schema : NULL, table);
}

char *topic_of_name(const char *schema, const char *table)
{
    struct buffer topic = {0};
    if (schema != NULL) {
        append_escaped(&topic, schema);
        buffer_append_byte(&topic, '.');
    }
    append_escaped(&topic, table);
    return buffer_text(&topic);
}
