#include "dataplane/format/json/shape.h"

#include "dataplane/format/json/scalar.h"

void append_json_name(struct buffer *json, struct slice name)
{
    uint8_t *start = buffer_reserve(json, TEXT_EXPANSION_MAX * name.length + 2);
    json->length += (size_t)(put_string(&text_scalar, start, name) - start);
}

static bool parse(struct shape *shape, const char **at, unsigned depth);

static bool parse_fields(struct shape *shape, const char **at, unsigned depth)
{
    while (**at != ')') {
        char *name = NULL;
        size_t length = strtoul(*at, &name, 10);
        if (*name++ != ':' || strnlen(name, length) != length)
            return false;
        struct shape *field = VECTOR_PUSH(shape->parts);
        append_json_name(&field->name, slice_of(name, length));
        buffer_append_byte(&field->name, ':');
        *at = name + length;
        if (!parse(field, at, depth + 1))
            return false;
    }
    ++*at;
    return true;
}

static bool parse(struct shape *shape, const char **at, unsigned depth)
{
    if (**at == '\0' || depth >= SHAPE_DEPTH_MAX)
        return false;
    shape->kind = *(*at)++;
    switch (shape->kind) {
    case SHAPE_ARRAY:
        if (**at == '\0')
            return false;
        shape->delimiter = *(*at)++;
        return parse(VECTOR_PUSH(shape->parts), at, depth + 1);
    case SHAPE_VECTOR:
        return parse(VECTOR_PUSH(shape->parts), at, depth + 1);
    case SHAPE_EITHER:
        if (!parse(VECTOR_PUSH(shape->parts), at, depth + 1))
            return false;
        return parse(VECTOR_PUSH(shape->parts), at, depth + 1);
    case SHAPE_COMPOSITE:
        return parse_fields(shape, at, depth);
    case SHAPE_TEXT:
    case SHAPE_NUMBER:
    case SHAPE_BOOLEAN:
    case SHAPE_TIMESTAMP:
    case SHAPE_TIMESTAMPTZ:
    case SHAPE_JSON:
    case SHAPE_HSTORE:
        return true;
    default:
        return false;
    }
}

bool shape_parse(struct shape *shape, const char *text)
{
    return parse(shape, &text, 0) && *text == '\0';
}

void shape_free(struct shape *shape)
{
    VECTOR_EACH (part, shape->parts)
        shape_free(part);
    VECTOR_FREE(shape->parts);
    buffer_free(&shape->name);
}
