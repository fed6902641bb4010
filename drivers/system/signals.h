/* SIGINT and SIGTERM as a request to stop, which a loop can sleep on. */
#pragma once

#include "frontier/base/error.h"

/* Call it before any thread starts. Returns a descriptor that is readable once one has come, or -1. */
int stop_signals_catch(struct error *error);
bool stop_signals_came(int descriptor);
