/* A clock that stands still while a benchmark makes its input or checks its output. */
#pragma once

#include <time.h>

#include "frontier/base/timestamp.h"

struct stopwatch {
    bool is_cpu_time; /* of the calling thread */
    int64_t left_out_ns;
};

static inline int64_t stopwatch_read_ns(const struct stopwatch *self)
{
    struct timespec time;
    clock_gettime(self->is_cpu_time ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec - self->left_out_ns;
}

/* Goes on from an earlier reading. */
static inline void stopwatch_rewind(struct stopwatch *self, int64_t reading_ns)
{
    self->left_out_ns += stopwatch_read_ns(self) - reading_ns;
}
