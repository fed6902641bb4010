/* One change as one line of JSON. */
#pragma once

#include "dataplane/format/json/plan.h"
#include "dataplane/format/json/row_encoder.h"
#include "frontier/schema/row.h"

void row_encoder_init(struct row_encoder *self, const struct text_routines *text);
/* Frees its buffers. It stays usable. */
void row_encoder_trim(struct row_encoder *self);

/* The most that the line takes, under a plan that is not nested. A value can stand in the row, in the key,
 * in the old row and in the old key. */
static inline size_t row_json_bound(const struct plan *plan, const struct change *change)
{
    return plan->fixed_bound + (change->before != NULL ? 4 : 2) * (TEXT_EXPANSION_MAX * change->size);
}

/* For a plan that is not nested, into row_json_bound bytes and BYTES_PADDING. Returns the line's end. */
uint8_t *row_json_write(struct row_encoder *self, const struct plan *plan, const struct change *change,
                        uint8_t *out);
/* For any plan and any size, into the encoder's own buffer. */
struct slice row_json_build(struct row_encoder *self, const struct plan *plan, const struct change *change);
