/* Feeds the service manager's watchdog, but only after every core has taken a turn since the last time. The
 * control core polls it, so a stuck control core starves it too. A stalled core is named in the log. */
#pragma once

#include "control/cores/cores.h"

struct watchdog {
    const struct cores *cores;
    bool is_watched;
    int64_t next_look_ns;
    int64_t fed_ns;
    uint64_t stalled; /* the set, as last logged */
};

/* Once the cores are launched. */
struct watchdog watchdog_start(const struct cores *cores);
void watchdog_poll(struct watchdog *self, int64_t now_ns);
