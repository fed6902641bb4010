/* The machine's clocks, in nanoseconds, and its randomness. Logic takes these as arguments. */
#pragma once

#include <stdint.h>

int64_t clock_steady_ns(void);
int64_t clock_wall_ns(void);
void clock_sleep_ns(int64_t duration_ns);
uint64_t random_id(void);
/* The same until the machine restarts. Where the system hides it, it is another at each call. */
uint64_t boot_id(void);
