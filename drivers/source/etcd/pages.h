/* The prefix's keys at one revision, in order, a page at a time. */
#pragma once

#include "drivers/source/etcd/client.h"

struct etcd_pages {
    struct etcd_client *client;
    int64_t revision;
    Etcd__RangeResponse *page;
    int64_t page_keys; /* to ask for next */
};

/* Both read a page: ETCD_OK, ETCD_COMPACTED or ETCD_FAILED. The caller closes it either way. */
enum etcd_answer etcd_pages_open(struct etcd_pages *self, struct etcd_client *client, int64_t revision);
/* Only while the page says that there is more. */
enum etcd_answer etcd_pages_turn(struct etcd_pages *self);
void etcd_pages_close(struct etcd_pages *self);

/* About the size of a pair's JSON. Stored scans depend on it. */
uint64_t etcd_pair_weight(const Etcd__Pair *pair);
uint64_t etcd_page_mean_weight(const Etcd__RangeResponse *page);
