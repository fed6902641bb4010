/* What a node tells the placer. It changes only when that could matter, so rows cause no writes to etcd.
 *
 *   its profile, "release" and "stopping"
 *   "loads"     by feed that runs here: bytes a second, with a weight for each row
 *   "reach"     by feed of the cluster: how many of its sources have a relay here
 *   "cut_off"   the feeds whose sinks this node cannot reach
 *   "misfits"   the feeds that could not start here */
#pragma once

#include "control/appliance/registry.h"
#include "control/cluster/member/misfits.h"
#include "control/cluster/member/profile.h"
#include "control/cluster/member/roster.h"

/* Set the profile, which it borrows. */
struct reporter {
    const struct node_profile *profile;
    json_t *report;  /* NULL before the first update */
    json_t *watched; /* by feed */
    struct misfits misfits;
    int64_t due_ns;
    int64_t loads_due_ns;
};

void reporter_free(struct reporter *self);
/* Makes a new report if it is time. */
void reporter_update(struct reporter *self, const struct roster *roster, const struct registry *registry,
                     int64_t now_ns);
