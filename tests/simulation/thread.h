/* A thread, which is polled when it has work, when its sleep ends or when something wakes it. */
#pragma once

#include "tests/simulation/scenario.h"

struct thread {
    int64_t steady_offset_ns; /* its machine's clock less the world's */
    int64_t next_turn_ns;
    int64_t stalled_until_ns;
};

static inline int64_t thread_clock(const struct thread *thread)
{
    return world.now_ns + thread->steady_offset_ns;
}

/* When it next runs, if `woken_ns` is the first time that something wakes it. */
static inline int64_t thread_due(const struct thread *thread, int64_t woken_ns)
{
    return GREATER(LESSER(thread->next_turn_ns, woken_ns), thread->stalled_until_ns);
}

/* After a turn. A thread that found work turns again without sleeping. */
static inline void thread_rest(struct thread *thread, const struct scenario *scenario, int64_t sleep_ns)
{
    thread->stalled_until_ns = world.now_ns + draw_between(1, scenario->turn_ns);
    thread->next_turn_ns = world.now_ns + CLAMPED(sleep_ns, 0, 3600 * SECOND);
}

static inline int64_t a_little_later(void)
{
    return world.now_ns + draw_scaled(100 * MICROSECOND, 50 * MILLISECOND);
}
