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

#define EIGHT_DIGITS UINT64_C(100000000)

void time_text_set_head(struct time_text *self, uint64_t wall);

ALWAYS_INLINE void time_text_set_wall(struct time_text *self, int64_t wall)
{
    if (UNLIKELY((uint64_t)wall - self->wall_base >= EIGHT_DIGITS))
        time_text_set_head(self, (uint64_t)wall);
    uint32_t rest = (uint32_t)((uint64_t)wall - self->wall_base);
    uint8_t *digits = (uint8_t *)&self->wall_digits;
    uint8_t *end =
        LIKELY(self->wall_base > 0) ? decimal_put_fixed(digits, rest, 8) : decimal_put_small(digits, rest);
    self->wall_length = (size_t)(end - digits);
    self->wall = wall;
}

ALWAYS_INLINE uint8_t *put_updated(struct row_encoder *encoder, uint8_t *out, struct timestamp time)
{
    struct time_text *self = &encoder->time;
    if (UNLIKELY(time.wall != self->wall))
        time_text_set_wall(self, time.wall);
    if (UNLIKELY(time.logical - self->logical_base >= 100)) {
        self->logical_base = time.logical - time.logical % 100;
        self->logical_digits = decimal_eight_digits((uint32_t)(time.logical / 100));
    }
    uint32_t rest = (uint32_t)(time.logical - self->logical_base);
    uint32_t tens = rest * 103 >> 10;
    out = (uint8_t *)memcpy(out, self->head, sizeof self->head) + self->head_length;
    out = (uint8_t *)memcpy(out, &self->wall_digits, 8) + self->wall_length;
    out[0] = '.';
    store_le64(out + 1, self->logical_digits);
    store_le16(out + 9, (uint16_t)(0x3030 + tens + ((rest - 10 * tens) << 8)));
    return out + 11;
}
