/* An ordered map from keys to timestamps that knows its least timestamp: the frontier's storage.
 * A B+tree whose inner entries hold their child's least key and least time. Key 0 is always present. */
#pragma once

#include "frontier/timestamp.h"

struct time_tree {
    struct time_node *root;
    unsigned height; /* levels above the leaves */
    struct timestamp least;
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
struct time_entry time_tree_floor(const struct time_tree *tree, uint64_t key);
void time_tree_put(struct time_tree *tree, uint64_t key, struct timestamp time);
void time_tree_erase(struct time_tree *tree, uint64_t key);
