/* What a job asks of its machine, answered by the simulated one. */
#pragma once

#include "tests/simulation/machine.h"

/* Serves this machine until the next call. */
const struct platform *fake_platform(struct machine *machine);
/* Deliveries read this time in place of the machine's, until it is NULL again. */
void fake_platform_stop_clock(const int64_t *time_ns);
