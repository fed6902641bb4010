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

/* A number, if `lead` comes next. */
static bool parse_number(const char **at, char lead, int32_t *number)
{
    char *end = NULL;
    if (**at != lead)
        return false;
    long long value = strtoll(*at + 1, &end, 10);
    *number = (int32_t)value;
    *at = end;
    return value == *number;
}

static bool parse_srids(struct srid_runs *runs, const char **at)
{
    int32_t offset = 0;
    int32_t length = 0;
    int32_t gap = 0;
    int32_t more = 0;
    int32_t last = 0;
    for (const char *authority = ""; **at != ')';) {
        if (parse_number(at, '@', &offset)) {
            if (!parse_number(at, ',', &length) || *(*at)++ != ':' || length < 0 ||
                strnlen(*at, (size_t)length) != (size_t)length)
                return false;
            authority = *at;
            *at += length;
        }
        if (!parse_number(at, ' ', &gap) || !parse_number(at, '+', &more) || gap <= 0 || more < 0 ||
            (int64_t)last + gap + more > INT32_MAX)
            return false;
        struct srid_run *run = VECTOR_PUSH(*runs);
        *run = (struct srid_run){.first = last + gap, .last = last + gap + more, .offset = offset};
        append_json_name(&run->authority, slice_of(authority, (size_t)length));
        run->authority.length--;
        last = run->last;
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
    case SHAPE_GEOMETRY:
        return parse_srids(&shape->srids, at);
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
    VECTOR_EACH (run, shape->srids)
        buffer_free(&run->authority);
    VECTOR_FREE(shape->srids);
    buffer_free(&shape->name);
}
