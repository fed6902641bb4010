/* The nodes pool their relays' keys: each has all that any has, and a key that one has revoked is revoked.
 * A node's own file lets relays in while etcd is away. */
#pragma once

#include "control/cluster/member/roster.h"
#include "control/relays/holders.h"

/* Takes what etcd has, and cuts off the relays of revoked keys. */
void key_pool_take(const struct roster *roster, struct key_store *keys, struct holders *holders);
/* Adds writes for some of the keys that etcd lacks. Returns whether there were any. */
bool key_pool_plan(const struct roster *roster, const struct key_store *keys,
                   struct etcd_transaction *transaction);
