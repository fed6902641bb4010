#include "dataplane/format/json/row_json.h"

#include "dataplane/format/json/row_parts.h"

/* The code below is compiled twice. With `growing` it writes into the encoder's buffer and makes room for
 * each value; without, the caller has made room for all, and no check is left. */
struct writer {
    struct row_encoder *encoder;
    const struct text_routines *text;
    const struct plan *plan;
    bool growing;
};

void row_encoder_init(struct row_encoder *self, const struct text_routines *text)
{
    *self = (struct row_encoder){.literals.text = text, .time.wall = -1};
    time_text_set_head(&self->time, 0);
    self->time.logical_digits = decimal_eight_digits(0);
}

void time_text_set_head(struct time_text *self, uint64_t wall)
{
    uint8_t *end = PUT_LITERAL(self->head, ",\"updated\":\"");
    if (wall >= EIGHT_DIGITS)
        end = decimal_put(end, wall / EIGHT_DIGITS);
    self->head_length = (size_t)(end - self->head);
    self->wall_base = wall - wall % EIGHT_DIGITS;
}

void row_encoder_trim(struct row_encoder *self)
{
    literal_encoder_trim(&self->literals);
    buffer_free(&self->line);
}

ALWAYS_INLINE uint8_t *put_value(struct writer writer, uint8_t *out, const struct step *step,
                                 const struct value *value)
{
    if (UNLIKELY(value->state != VALUE_TEXT))
        return PUT_LITERAL(out, "null");
    if (!writer.growing)
        return put_scalar(writer.text, step->kind, out, value_slice(value));
    struct buffer *line = &writer.encoder->line;
    line->length = (size_t)(out - line->data);
    literal_append(&writer.encoder->literals, &writer.plan->columns.items[step->column].shape,
                   value_slice(value), line);
    return buffer_reserve(line, writer.plan->fixed_bound);
}

ALWAYS_INLINE uint8_t *put_row(struct writer writer, uint8_t *out, const struct value *row,
                               bool *has_unchanged)
{
    if (row == NULL)
        return PUT_LITERAL(out, "null");
    const struct step *step = writer.plan->steps + 1;
    size_t opening = writer.growing ? (size_t)(out - writer.encoder->line.data) : 0;
    uint8_t *start = out;
    for (const struct value *end = row + writer.plan->shown; row < end; row++, step++) {
        if (UNLIKELY(row->state == VALUE_UNCHANGED)) {
            *has_unchanged = true;
            continue;
        }
        out = put_value(writer, put_label(writer.plan, out, step), step, row);
    }
    if (writer.growing)
        start = writer.encoder->line.data + opening;
    /* The first label's comma becomes the brace. */
    out += out == start;
    *start = '{';
    return PUT_LITERAL(out, "}");
}

ALWAYS_INLINE uint8_t *put_key(struct writer writer, uint8_t *out, const struct value *row)
{
    const struct step *first = writer.plan->steps + 1 + writer.plan->shown;
    *out++ = '[';
    for (const struct step *step = first, *end = first + writer.plan->key_length; step < end; step++) {
        if (step > first)
            *out++ = ',';
        out = put_value(writer, out, step, &row[step->column]);
    }
    *out++ = ']';
    return out;
}

static uint8_t *put_unchanged(const struct plan *plan, uint8_t *out, const struct value *row)
{
    out = PUT_LITERAL(out, ",\"unchanged\":");
    uint8_t *opening = out;
    for (size_t index = 0; index < plan->shown; index++)
        if (row[index].state == VALUE_UNCHANGED)
            out = put_label(plan, out, &plan->steps[1 + index]) - 1;
    *opening = '[';
    *out++ = ']';
    return out;
}

ALWAYS_INLINE uint8_t *put_where(struct writer writer, uint8_t *out, struct slice where)
{
    if (writer.growing) {
        struct buffer *line = &writer.encoder->line;
        line->length = (size_t)(out - line->data);
        out = buffer_reserve(line, where.length + writer.plan->fixed_bound);
    }
    return mempcpy(out, where.data, where.length);
}

ALWAYS_INLINE uint8_t *put_change(struct writer writer, uint8_t *out, const struct change *change)
{
    bool has_unchanged = false;
    if (UNLIKELY(change->where.length > 0)) {
        out = put_where(writer, PUT_LITERAL(out, "{\"after\":null,\"key\":null,\"delete_where\":"),
                        change->where);
    } else if (UNLIKELY(change->after == NULL && change->before == NULL)) {
        out = PUT_LITERAL(out, "{\"after\":null,\"key\":null,\"truncate\":true");
        if (change->follows_gap)
            out = PUT_LITERAL(out, ",\"gap\":true");
    } else {
        out = put_row(writer, PUT_LITERAL(out, "{\"after\":"), change->after, &has_unchanged);
        if (UNLIKELY(has_unchanged))
            out = put_unchanged(writer.plan, out, change->after);
        if (writer.plan->with_before)
            out = put_row(writer, PUT_LITERAL(out, ",\"before\":"), change->before, &has_unchanged);
        out = put_key(writer, PUT_LITERAL(out, ",\"key\":"),
                      change->after != NULL ? change->after : change->before);
        if (UNLIKELY(change->moved && change->before != NULL))
            out = put_key(writer, PUT_LITERAL(out, ",\"moved_from\":"), change->before);
    }
    return put_ending(writer.plan, put_updated(writer.encoder, out, change->time));
}

uint8_t *row_json_write(struct row_encoder *self, const struct plan *plan, const struct change *change,
                        uint8_t *out)
{
    return put_change((struct writer){self, self->literals.text, plan, false}, out, change);
}

struct slice row_json_build(struct row_encoder *self, const struct plan *plan, const struct change *change)
{
    self->line.length = 0;
    uint8_t *end = put_change((struct writer){self, self->literals.text, plan, true},
                              buffer_reserve(&self->line, plan->fixed_bound), change);
    return slice_of(self->line.data, (size_t)(end - self->line.data));
}
