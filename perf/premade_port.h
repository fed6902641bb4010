/* A port that gives a core one stream's packets, made a few megabytes ahead and off the stopwatch. So they
 * come from the shared cache, as a NIC's would, and not from the core's own. */
#pragma once

#include "drivers/net/port/port.h"
#include "perf/stopwatch.h"
#include "perf/workload.h"

#define PREMADE_SESSION 1

struct premade_settings {
    struct workload *workload;
    struct stopwatch *stopwatch;
    uint64_t rows;
    uint32_t tables; /* each row goes to one at random */
    size_t mtu;
    const uint8_t *secret; /* NULL for no encryption */
    uint32_t window;
};

struct port_queue *premade_port_create(struct premade_settings settings);
void premade_port_destroy(struct port_queue *queue);
