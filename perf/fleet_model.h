/* Many cores in virtual time, around the product's own placement and balancer.
 *
 * Work is in core-seconds. A source is read in order, so it moves at the pace of the most contended core that
 * it uses, and cores are shared max-min fairly. The balancer sees what it would see in the product: each
 * core's busy time, and a noisy sample of each range's load. A move pauses its source. */
#pragma once

#include "frontier/placement/balancer.h"

#define MODEL_MOVE_PAUSE_SECONDS 0.02

enum model_policy {
    MODEL_DEFAULT,
    MODEL_BALANCED_SIMPLE,
    MODEL_LIVE, /* starts as the default does */
    MODEL_POLICIES,
};

struct model_source {
    double work;
    unsigned tables;
    double table_skew;       /* the exponent of a Zipf law over its tables */
    double hot_spot_seconds; /* if not 0, the law's head moves on to the next table this often */
    double pace_max;         /* the cores that it can keep busy; 0 for any number */
};

struct model_scenario {
    const char *name;
    uint32_t cores;
    VECTOR(struct model_source) sources;
};

struct model_result {
    double seconds;
    double ideal_seconds; /* all the work over all the cores */
    uint64_t ranges_moved;
    double last_move_seconds;
};

struct model_result model_run(const struct model_scenario *scenario, enum model_policy policy);

#define MODEL_SCENARIOS 3
/* Its sources are to be freed. */
struct model_scenario model_standard_scenario(unsigned number);
