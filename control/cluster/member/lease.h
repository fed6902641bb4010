/* A node's place among the living: its key under leases/, which etcd deletes unless the lease is renewed.
 *
 *   NONE ──► GRANTED ──► HELD       etcd has granted a lease; then the roster shows the key under it
 *     ▲─────────┴─────────┘         etcd says that it has expired, or the node has given it back
 *
 * Invariants:
 *   1. A process replaces only a key that is its own, or that an earlier process left with the same folder.
 *   2. No clock is read here to decide whether the lease holds. It only says who should run a feed, and
 *      the sink's fence says who may. */
#pragma once

#include "control/cluster/member/profile.h"
#include "control/cluster/member/roster.h"

/* Set the profile, which it borrows. */
struct lease {
    const struct node_profile *profile;
    int64_t id; /* 0 for NONE */
    bool is_held;
    bool was_held;
    int64_t held_since_ns;
    int64_t renew_at_ns;
    int64_t asked_ns;       /* for the last grant or renewal */
    int64_t renewed_ns;     /* likewise, of the last renewal that was made */
    int64_t rival_since_ns; /* another process has the name; 0 if none has */
};

/* After the roster has changed, and now and then. False if this process must not be a node. */
bool lease_follow(struct lease *self, const struct roster *roster, int64_t now_ns, struct error *error);
/* Fills in a grant or a renewal, if one is due. */
bool lease_plan(struct lease *self, int64_t now_ns, struct etcd_errand *errand);
/* etcd has been out of sight, and may have started a rival's lease anew. */
void lease_note_interruption(struct lease *self);
void lease_take_answer(struct lease *self, enum errand_kind asked, const struct etcd_news *news,
                       int64_t now_ns);
/* Adds the writes that the node's two keys need. Borrows the report. */
void lease_plan_keys(const struct lease *self, const struct roster *roster, json_t *report,
                     struct etcd_transaction *transaction);
