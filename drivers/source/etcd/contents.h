/* What the prefix holds at one revision, as a hash for each key and the sum of those. Read from etcd, or
 * brought there by events, the same pairs give the same sum. It does no I/O. */
#pragma once

#include "drivers/etcd/rpc.pb-c.h"
#include "frontier/progress/checkpoint.h"

struct etcd_slot {
    uint64_t key;  /* 0 if the slot is free */
    uint64_t pair; /* 0 if the key was deleted */
};

/* All zeros is empty. */
struct etcd_contents {
    int64_t revision;
    uint64_t sum;
    uint64_t keys;
    struct etcd_slot *slots;
    size_t capacity; /* a power of two */
    size_t used;
};

void etcd_contents_free(struct etcd_contents *self);
void etcd_contents_put(struct etcd_contents *self, const Etcd__Pair *pair);
/* False if the event cannot follow: it creates a key that is there, or changes one that is not. */
bool etcd_contents_apply(struct etcd_contents *self, const Etcd__Event *event);

/* A witness is the sum at a revision, at twice that revision. */
struct witness etcd_contents_witness(const struct etcd_contents *self);
/* A revision that comes in fragments begins before its sum is known. Its witness lies between two others, and
 * is the sum before it, with a mark of its first event in the prefix. `first` is NULL if none has come yet.
 */
struct witness etcd_contents_early_witness(const struct etcd_contents *self, int64_t revision,
                                           const Etcd__Event *first);
/* Whether an early witness could have been given on the way from `before` to `after`. */
bool etcd_contents_fit_early_witness(const struct etcd_contents *before, const struct etcd_contents *after,
                                     struct witness witness);

static inline bool etcd_witness_is_early(struct witness witness)
{
    return witness.position % 2 == 1;
}

/* The newest revision that it tells of. */
static inline int64_t etcd_witness_revision(struct witness witness)
{
    return (int64_t)(witness.position / 2 + witness.position % 2);
}
