#include "dataplane/format/json/literal.h"

#include "dataplane/format/json/scalar.h"
#include "frontier/base/json_syntax.h"

/* One level of one literal, being read. */
struct parser {
    struct literal_encoder *encoder;
    struct buffer *json;
    unsigned depth;
    const uint8_t *at;
    const uint8_t *end;
    bool in_composite; /* whose fields may have been others when the literal was written */
};

static bool append_value(const struct parser *outer, const struct shape *shape, struct slice literal);

static bool skip(struct parser *self, char expected)
{
    bool found = self->at < self->end && *self->at == (uint8_t)expected;
    self->at += found;
    return found;
}

static bool skip_and_put(struct parser *self, char expected, char replacement)
{
    if (!skip(self, expected))
        return false;
    buffer_append_byte(self->json, (uint8_t)replacement);
    return true;
}

/* After the opening quote. A backslash protects the next byte, and composites also double their quotes. */
static bool read_quoted(struct parser *self, struct slice *item)
{
    struct buffer *unquoted = &self->encoder->unquoted[self->depth];
    uint8_t *out = buffer_reserve(unquoted, (size_t)(self->end - self->at));
    while (self->at < self->end) {
        uint8_t byte = *self->at++;
        if (byte == '"' && !skip(self, '"')) {
            *item = slice_of(unquoted->data, (size_t)(out - unquoted->data));
            return true;
        }
        *out++ = byte == '\\' && self->at < self->end ? *self->at++ : byte;
    }
    return false;
}

/* An item ends at either of two bytes. Written bare as `null_word`, it is a null. */
static bool append_item(struct parser *self, const struct shape *shape, char separator, char closer,
                        const char *null_word)
{
    struct slice item = {self->at, 0};
    if (skip(self, '"'))
        return read_quoted(self, &item) && append_value(self, shape, item);
    while (self->at < self->end && *self->at != (uint8_t)separator && *self->at != (uint8_t)closer)
        self->at++;
    item.length = (size_t)(self->at - item.data);
    if (!slice_equal(item, slice_of(null_word, strlen(null_word))))
        return append_value(self, shape, item);
    buffer_append(self->json, "null", 4);
    return true;
}

static bool append_array(struct parser *self, const struct shape *shape)
{
    /* JSON has no place for bounds such as [-1:1]=. */
    if (skip(self, '['))
        while (self->at < self->end && !skip(self, '='))
            self->at++;
    if (!skip_and_put(self, '{', '['))
        return false;
    if (skip_and_put(self, '}', ']'))
        return true;
    size_t open = 1;
    do {
        while (skip_and_put(self, '{', '['))
            open++;
        if (!append_item(self, shape->parts.items, shape->delimiter, '}', "NULL"))
            return false;
        while (open > 0 && skip_and_put(self, '}', ']'))
            open--;
    } while (open > 0 && skip_and_put(self, shape->delimiter, ','));
    return open == 0;
}

static bool append_composite(struct parser *self, const struct shape *shape)
{
    if (!skip_and_put(self, '(', '{'))
        return false;
    VECTOR_EACH (field, shape->parts) {
        if (field != shape->parts.items && !skip_and_put(self, ',', ','))
            return false;
        buffer_append(self->json, field->name.data, field->name.length);
        if (!append_item(self, field, ',', ')', ""))
            return false;
    }
    return skip_and_put(self, ')', '}');
}

static bool append_vector(struct parser *self, const struct shape *shape)
{
    buffer_append_byte(self->json, '[');
    for (bool more = self->at < self->end; more; more = skip_and_put(self, ' ', ','))
        if (!append_item(self, shape->parts.items, ' ', ' ', ""))
            return false;
    buffer_append_byte(self->json, ']');
    return true;
}

static bool append_hstore(struct parser *self)
{
    static const struct shape text = {.kind = SHAPE_TEXT};
    buffer_append_byte(self->json, '{');
    for (bool more = self->at < self->end; more; more = skip_and_put(self, ',', ',')) {
        struct slice key;
        skip(self, ' ');
        if (!skip(self, '"') || !read_quoted(self, &key) || !append_value(self, &text, key) ||
            !skip(self, '=') || !skip_and_put(self, '>', ':') || !append_item(self, &text, ',', ',', "NULL"))
            return false;
    }
    buffer_append_byte(self->json, '}');
    return true;
}

static void append_scalar(const struct parser *self, char kind, struct slice literal)
{
    uint8_t *start = buffer_reserve(self->json, TEXT_EXPANSION_MAX * literal.length + SCALAR_OVERHEAD_MAX);
    self->json->length += (size_t)(put_scalar(self->encoder->text, kind, start, literal) - start);
}

/* Appends nothing if the literal does not fit. */
static bool append_value(const struct parser *outer, const struct shape *shape, struct slice literal)
{
    struct parser inner = {outer->encoder,
                           outer->json,
                           outer->depth + 1,
                           literal.data,
                           literal.data + literal.length,
                           outer->in_composite || shape->kind == SHAPE_COMPOSITE};
    size_t length_before = outer->json->length;
    bool fits = false;
    switch (shape->kind) {
    case SHAPE_ARRAY:
        fits = append_array(&inner, shape);
        break;
    case SHAPE_COMPOSITE:
        fits = append_composite(&inner, shape);
        break;
    case SHAPE_VECTOR:
        fits = append_vector(&inner, shape);
        break;
    case SHAPE_HSTORE:
        fits = append_hstore(&inner);
        break;
    case SHAPE_GEOMETRY:
        fits = geometry_append(inner.json, literal, &shape->srids);
        inner.at = inner.end;
        break;
    case SHAPE_EITHER:
        return append_value(outer, &shape->parts.items[0], literal) ||
               append_value(outer, &shape->parts.items[1], literal);
    default:
        if (shape->kind == SHAPE_JSON && outer->in_composite &&
            !json_is_well_formed(literal, &outer->encoder->unquoted[inner.depth]))
            return false;
        append_scalar(outer, shape->kind, literal);
        return true;
    }
    if (fits && inner.at == inner.end)
        return true;
    outer->json->length = length_before;
    return false;
}

void literal_append(struct literal_encoder *self, const struct shape *shape, struct slice literal,
                    struct buffer *json)
{
    struct parser top = {.encoder = self, .json = json};
    if (!append_value(&top, shape, literal))
        append_scalar(&top, SHAPE_TEXT, literal);
}

void literal_encoder_trim(struct literal_encoder *self)
{
    for (size_t depth = 0; depth < COUNT_OF(self->unquoted); depth++)
        buffer_free(&self->unquoted[depth]);
}
