/* One feed's resolved messages say nothing of another's rows, so no two may share a set of topics. Brokers
 * keep no record of a feed, so only those of one appliance or one machine can be compared. */
#pragma once

#include "control/sinks/sink.h"

/* The sink kind's `overlap`. A cluster is known by any broker that both name. */
enum overlap topics_overlap(const char *one, const char *other);
/* Among this machine's processes. Gives a descriptor to close, -EADDRINUSE if another feed has the topics,
 * or another negative errno. */
int topics_claim(const char *cluster_id, const char *topic_prefix);
