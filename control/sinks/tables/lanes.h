/* Works on several tables at once, as most of a small commit is spent waiting for its store. */
#pragma once

#include <stddef.h>

/* Calls `work` with each number below `count`, on this thread and a few more, and returns when all have. */
void lanes_run(size_t count, void (*work)(void *context, size_t number), void *context);
