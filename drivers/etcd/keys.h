/* etcd as a place to keep things: reads, conditional writes, leases and a watch. Keys are given without the
 * address's prefix. After a call has failed, connect again; a write may still have taken effect. */
#pragma once

#include "drivers/etcd/connection.h"
#include "drivers/etcd/pairs.h"

/* Its first call needs a leader. */
bool etcd_connect_for_keys(struct etcd_connection *self);

enum etcd_reach {
    ETCD_ONE_KEY,
    ETCD_PREFIX,
    ETCD_PREFIX_NAMES, /* without values */
};

/* Adds the pairs in the order of their keys, and gives the revision at which they were read. */
bool etcd_read(struct etcd_connection *self, const char *key, enum etcd_reach reach, struct etcd_pairs *pairs,
               int64_t *revision);
/* The revision is 0 if a condition did not hold, and otherwise that of the writes. */
bool etcd_commit(struct etcd_connection *self, const struct etcd_transaction *transaction, int64_t *revision);

bool etcd_grant(struct etcd_connection *self, int64_t seconds, int64_t *lease);
bool etcd_renew(struct etcd_connection *self, int64_t lease, bool *is_alive);
bool etcd_revoke(struct etcd_connection *self, int64_t lease);

/* Of the changes after this revision. End it with grpc_finish. */
void etcd_watch_start(struct etcd_connection *self, struct grpc_call *watch, const char *prefix,
                      int64_t revision);
/* Adds those that have come, in order, and does not wait. */
bool etcd_watch_take(struct etcd_connection *self, struct grpc_call *watch, struct etcd_pairs *changes,
                     int64_t *revision);
