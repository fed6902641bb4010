/* Decides which node has which feed. One node does so, the first by name of those that are up. Each of its
 * writes is on the condition that what it saw still holds, so a second placer can do no harm.
 *
 * It gives the feeds of a node that is down to others. Any other feed it only asks its node to hand over:
 *   1. if that node is drained or stopping;
 *   2. if that node cannot start the feed or reach its sink, or another reaches more of its relays;
 *   3. if another has fewer parts of the same spread feed;
 *   4. if that makes the load clearly more even; one such move at a time. */
#pragma once

#include "control/cluster/member/roster.h"

/* What a feed and each of its sources cost even without rows, as bytes a second. */
#define FEED_WEIGHT 100000
#define SOURCE_WEIGHT 10000

/* All zeros to begin with. */
struct placer {
    json_t *waits;        /* until when, by what for */
    json_t *shun_lengths; /* the last, by node and feed */
    int64_t next_balance_ns;
};

void placer_free(struct placer *self);
bool placer_is(const struct roster *roster, const char *node);
/* With `may_declare_dead` it also takes feeds from nodes that are down. */
void placer_plan(struct placer *self, const struct roster *roster, bool may_declare_dead, int64_t now_ns,
                 struct etcd_transaction *transaction);

/* What it counts for on its node. */
uint64_t feed_weight(const struct roster_feed *feed);
/* Whether a node other than its own would take it. */
bool feed_has_elsewhere(const struct roster *roster, const struct roster_feed *feed);
