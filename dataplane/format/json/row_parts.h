/* What both ways of writing a row share. */
#pragma once

#include "dataplane/format/json/plan.h"
#include "dataplane/format/json/row_encoder.h"
#include "dataplane/format/json/scalar.h"
#include "frontier/base/decimal.h"

/* In one fixed-size move, which the output has the padding for. */
ALWAYS_INLINE uint8_t *put_step(uint8_t *out, const struct step *step)
{
    typedef uint8_t step_vector __attribute__((vector_size(STEP_SIZE), aligned(1), may_alias));
    size_t length = step->length;
    *(step_vector *)out = *(const step_vector *)step;
    return out + length;
}

ALWAYS_INLINE uint8_t *put_label(const struct plan *plan, uint8_t *out, const struct step *step)
{
    if (LIKELY(step->length > 0))
        return put_step(out, step);
    const struct buffer *label = &plan->columns.items[step->column].label;
    return mempcpy(out, label->data, label->length);
}

ALWAYS_INLINE uint8_t *put_ending(const struct plan *plan, uint8_t *out)
{
    return LIKELY(plan->steps->length > 0) ? put_step(out, plan->steps)
                                           : mempcpy(out, plan->ending->data, plan->ending->length);
}

ALWAYS_INLINE uint8_t *put_updated(struct row_encoder *self, uint8_t *out, struct timestamp time)
{
    const uint64_t eight_digits = 100000000;
    if (UNLIKELY(time.wall != self->wall)) {
        uint8_t *end = decimal_put(PUT_LITERAL(self->wall_text, ",\"updated\":\""), (uint64_t)time.wall);
        self->wall = time.wall;
        self->wall_length = (size_t)(PUT_LITERAL(end, ".00") - self->wall_text);
    }
    memcpy(out, self->wall_text, sizeof self->wall_text);
    out += self->wall_length;
    if (UNLIKELY(time.logical >= eight_digits))
        decimal_put_fixed(out - 2, (uint32_t)(time.logical / eight_digits), 2);
    return decimal_put_fixed(out, (uint32_t)(time.logical % eight_digits), 8);
}
