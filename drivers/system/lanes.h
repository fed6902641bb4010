/* Does a few things at once, where most of the time is spent waiting for a server. */
#pragma once

#include <stddef.h>

#define LANES 4

/* Calls `work` with each number below `count`, on this thread and a few more, and returns when all have. */
void lanes_run(size_t count, void (*work)(void *context, size_t number), void *context);
