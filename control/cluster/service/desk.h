/* What the requests that a cluster has in hand share, and what each of them is. */
#pragma once

#include "control/cluster/member/member.h"
#include "drivers/net/tls/tls.h"

struct desk {
    struct member *member;
    struct switchboard *switchboard;
    struct tls_key peer_key;
};

struct open_request {
    /* Returns true once it has answered. */
    bool (*advance)(struct open_request *self, int64_t now_ns);
    void (*prepare_sleep)(const struct open_request *self, struct wait_set *set); /* may be NULL */
    void (*destroy)(struct open_request *self);
};

static inline const char *desk_node(const struct desk *self)
{
    return self->member->settings.profile->name;
}

/* Says that etcd is needed for this. Returns false. */
bool desk_refuse_without_etcd(const struct desk *self, int64_t now_ns, struct error *error);
/* A copy for this node's own verbs. */
json_t *desk_own_request(const json_t *request);
