/* Estimates each range's load from a bounded, even sample of the changes, so that most need no hash. */
#pragma once

#include "dataplane/wire/message.h"

struct load_meter {
    uint64_t countdown; /* changes to pass before the next sample */
    uint64_t stride;    /* changes that a sample stands for */
    uint64_t random;
    struct range_loads samples;
};

static inline bool load_meter_is_due(struct load_meter *self)
{
    return self->countdown-- == 0;
}

/* After load_meter_is_due said so. */
void load_meter_sample(struct load_meter *self, uint64_t key, size_t bytes);
/* The load since the last call, sorted by key, to be freed. */
struct range_loads load_meter_take(struct load_meter *self);
