/* --state, which `run` and `drop` take with a sink that cannot hold a feed's state. */
#pragma once

#include "tools/cli/command.h"

/* That it is given exactly if --sink, which must be there, needs it. */
bool state_flag_check(const struct arguments *arguments, struct error *error);
