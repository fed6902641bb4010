/* An ordered map from keys to timestamps that knows its least timestamp: the frontier's storage.
 * A B+tree whose inner entries hold their child's least key and least time. Key 0 is always present. */
#pragma once

#include "frontier/base/timestamp.h"

#define TIME_TREE_HEIGHT_MAX 24

struct time_tree {
    struct time_node *root;
    unsigned height; /* levels above the leaves */
    struct timestamp least;
};

/* The way from the root to one entry; level 0 is the leaf. Valid until a key is added or erased. */
struct time_path {
    struct time_node *nodes[TIME_TREE_HEIGHT_MAX];
    unsigned slots[TIME_TREE_HEIGHT_MAX];
};

struct time_entry {
    uint64_t key;
    uint64_t next_key; /* UINT64_MAX after the last entry */
    struct timestamp time;
    /* Its neighbours' times, where they are at hand, and otherwise NULL. Valid until the tree changes. */
    const struct timestamp *before;
    const struct timestamp *after;
};

void time_tree_init(struct time_tree *tree, struct timestamp at_zero);
void time_tree_free(struct time_tree *tree);
/* The entry with the greatest key at or below `key`. */
struct time_entry time_tree_floor(const struct time_tree *tree, uint64_t key, struct time_path *path);
/* Gives the entry at the end of `path` another time, without a second search. */
void time_tree_retime(struct time_tree *tree, const struct time_path *path, struct timestamp time);
void time_tree_put(struct time_tree *tree, uint64_t key, struct timestamp time);
void time_tree_erase(struct time_tree *tree, uint64_t key);
