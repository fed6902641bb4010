/* The cluster's nodes as the control socket shows them, from the roster alone. */
#pragma once

#include "control/cluster/member/member.h"

json_t *view_node(const struct member *member, const struct roster_node *node);
/* This node, etcd's state, and "nodes". */
json_t *view_cluster(const struct member *member, int64_t now_ns);
