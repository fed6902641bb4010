/* The status of a whole cluster, in the form of one appliance's. Each node has judged its own feeds. The
 * cores and the relays stay those of the node that was asked. */
#pragma once

#include "control/cluster/service/joint_feeds.h"

json_t *joint_status(const struct member *member, const struct node_answers *answers, bool is_overview,
                     int64_t now_ns);
