/* A clock that stands still while a benchmark makes its input or checks its output. */
#pragma once

#include "drivers/system/clock.h"

struct stopwatch {
    int64_t left_out_ns;
};

static inline int64_t stopwatch_read_ns(const struct stopwatch *self)
{
    return clock_steady_ns() - self->left_out_ns;
}

/* Goes on from an earlier reading. */
static inline void stopwatch_rewind(struct stopwatch *self, int64_t reading_ns)
{
    self->left_out_ns = clock_steady_ns() - reading_ns;
}
