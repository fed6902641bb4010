/* Every feed of a cluster, once: as its node shows it, or from its record if no node does. */
#pragma once

#include "control/cluster/member/member.h"
#include "control/status/concern.h"

struct node_answer {
    const char *node;
    json_t *result;    /* of `status` or `overview`; NULL for none */
    const char *fault; /* then why */
};

/* This node's is first. */
struct node_answers {
    struct node_answer *items;
    size_t count;
};

/* By name, each with its "node" and "movable". It changes the answers. */
json_t *joint_feeds(const struct member *member, const struct node_answers *answers, bool is_overview);
/* Takes over the texts. `feed` may be NULL. */
json_t *view_joint_concern(struct concern concern, const char *feed);
