/* A visit to a sink's brokers, outside any delivery. */
#pragma once

#include <stdatomic.h>

#include "frontier/base/error.h"

/* The sink kind's `reach`. */
bool brokers_reach(const char *sink, const char *fence_name, const atomic_bool *must_stop,
                   struct error *error);
