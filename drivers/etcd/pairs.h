/* What is read from etcd and written to it. No I/O. */
#pragma once

#include "frontier/base/bytes.h"

struct etcd_pair {
    char *key;
    struct buffer value;
    int64_t revision; /* of its last change */
    int64_t lease;    /* with which it goes; 0 for none */
    bool is_deleted;
};

struct etcd_pairs {
    struct etcd_pair *items;
    size_t count;
};

/* All of its writes take effect, or none. */
struct etcd_transaction {
    struct etcd_pairs conditions; /* each key has this revision, or with 0 is absent */
    struct etcd_pairs writes;
};

void etcd_pairs_free(struct etcd_pairs *pairs);

/* These three take over the key, and the second the value. */
void etcd_transaction_expect(struct etcd_transaction *self, char *key, int64_t revision);
void etcd_transaction_put(struct etcd_transaction *self, char *key, struct buffer value, int64_t lease);
void etcd_transaction_delete(struct etcd_transaction *self, char *key);
void etcd_transaction_free(struct etcd_transaction *self);
