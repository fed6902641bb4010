/* What a job asks of its machine, answered by the simulated one. */
#pragma once

#include "tests/simulation/machine.h"

/* Serves this machine until the next call. */
const struct platform *fake_platform(struct machine *machine);
