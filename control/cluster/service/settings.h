/* What an operator says of a node's cluster. */
#pragma once

#include "drivers/etcd/address.h"
#include "drivers/net/cipher/seal.h"

struct cluster_settings {
    char *node;
    struct etcd_address etcd; /* its prefix ends in a slash */
    struct seal seal;
    int64_t lease_ns;
};
