/* The runner that gives each delivery a thread. */
#pragma once

#include "control/sinks/delivery.h"

extern const struct delivery_runner delivery_threads;
