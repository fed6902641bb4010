/* As it starts, DPDK loads every driver that is installed, over a hundred, and looks for each of 128 CPUs on
 * each of 32 nodes. That is over half of what a short run costs, and no flag turns it off. */
#pragma once

#include <stdbool.h>

/* Spares the calling thread both. Only around a start that needs no driver but those that are linked. */
void quick_start_set(bool is_on);
