#include "frontier/schema/layout.h"

void layout_add_column(struct layout *layout, const char *name, const char *shape, uint32_t type)
{
    *VECTOR_PUSH(layout->columns) = (struct column){text_copy(name), text_copy(shape), type};
}

void layout_code(struct codec *codec, struct layout *layout)
{
    codec_text(codec, &layout->topic);
    CODEC_EACH (codec, column, layout->columns) {
        codec_text(codec, &column->name);
        codec_text(codec, &column->shape);
        codec_u32(codec, &column->type);
    }
    CODEC_EACH (codec, index, layout->key) {
        codec_u32(codec, index);
        codec->failed |= *index >= layout->columns.count;
        for (const uint32_t *earlier = layout->key.items; earlier < index; earlier++)
            codec->failed |= *earlier == *index;
    }
    codec->failed |= layout->columns.count > COLUMNS_MAX;
}

void layout_free(struct layout *layout)
{
    VECTOR_EACH (column, layout->columns) {
        free(column->name);
        free(column->shape);
    }
    VECTOR_FREE(layout->columns);
    VECTOR_FREE(layout->key);
    free(layout->topic);
    *layout = (struct layout){0};
}

uint64_t layout_schema_id(const struct layout *layout)
{
    uint64_t id = 0;
    VECTOR_EACH (column, layout->columns) {
        id = bytes_hash(column->name, strlen(column->name), id + column->type);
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
    struct buffer topic = {0};
    if (strcmp(schema, "public") != 0) {
        append_escaped(&topic, schema);
        buffer_append_byte(&topic, '.');
    }
    append_escaped(&topic, table);
    return buffer_text(&topic);
}
