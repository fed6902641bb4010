#include "frontier/progress/time_tree.h"

#include "frontier/base/memory.h"

#define FANOUT 16

struct time_node {
    uint64_t keys[FANOUT]; /* unused ones are UINT64_MAX, so that a search needs no count */
    unsigned count;
    struct timestamp times[FANOUT];
    struct time_node *children[FANOUT];
};

static struct time_node *node_create(void)
{
    struct time_node *node = NEW(struct time_node);
    memset(node->keys, 0xff, sizeof node->keys);
    return node;
}

static unsigned node_floor(const struct time_node *node, uint64_t key)
{
    unsigned slot = 0;
    for (unsigned step = FANOUT / 2; step > 0; step /= 2)
        slot += node->keys[slot + step] <= key ? step : 0;
    return slot;
}

static struct timestamp node_least(const struct time_node *node)
{
    struct timestamp least = node->times[0];
    for (unsigned slot = 1; slot < node->count; slot++)
        if (timestamp_less(node->times[slot], least))
            least = node->times[slot];
    return least;
}

static void node_move(struct time_node *to, unsigned to_slot, const struct time_node *from,
                      unsigned from_slot)
{
    size_t count = from->count - from_slot;
    memmove(&to->keys[to_slot], &from->keys[from_slot], count * sizeof(uint64_t));
    memmove(&to->times[to_slot], &from->times[from_slot], count * sizeof(struct timestamp));
    memmove(&to->children[to_slot], &from->children[from_slot], count * sizeof(struct time_node *));
}

static void node_insert(struct time_node *node, unsigned slot, uint64_t key, struct timestamp time,
                        struct time_node *child)
{
    node_move(node, slot + 1, node, slot);
    node->keys[slot] = key;
    node->times[slot] = time;
    node->children[slot] = child;
    node->count++;
}

static void node_free(struct time_node *node)
{
    for (unsigned slot = 0; slot < node->count; slot++)
        if (node->children[slot] != NULL)
            node_free(node->children[slot]);
    free(node);
}

/* Carries a change of the node at `level` up, as far as it shows. */
static void summarise(struct time_tree *tree, const struct time_path *path, unsigned level)
{
    for (; level < tree->height; level++) {
        const struct time_node *node = path->nodes[level];
        struct time_node *parent = path->nodes[level + 1];
        unsigned slot = path->slots[level + 1];
        struct timestamp least = node_least(node);
        if (parent->keys[slot] == node->keys[0] && timestamp_equal(parent->times[slot], least))
            return;
        parent->keys[slot] = node->keys[0];
        parent->times[slot] = least;
    }
    tree->least = node_least(tree->root);
}

/* Moves all but `kept` entries of a full node to a new right neighbour. */
static void split(struct time_tree *tree, struct time_path *path, unsigned level, unsigned kept)
{
    if (level == tree->height) {
        INVARIANT(++tree->height < TIME_TREE_HEIGHT_MAX);
        path->nodes[level + 1] = node_create();
        path->slots[level + 1] = 0;
        node_insert(path->nodes[level + 1], 0, 0, tree->least, tree->root);
        tree->root = path->nodes[level + 1];
    }
    struct time_node *left = path->nodes[level];
    struct time_node *right = node_create();
    node_move(right, 0, left, kept);
    left->count = kept;
    right->count = FANOUT - kept;
    memset(&left->keys[kept], 0xff, right->count * sizeof(uint64_t));

    struct time_node *parent = path->nodes[level + 1];
    unsigned slot = path->slots[level + 1];
    parent->times[slot] = node_least(left);
    node_insert(parent, slot + 1, right->keys[0], node_least(right), right);
}

void time_tree_init(struct time_tree *tree, struct timestamp at_zero)
{
    *tree = (struct time_tree){.root = node_create(), .least = at_zero};
    node_insert(tree->root, 0, 0, at_zero, NULL);
}

void time_tree_free(struct time_tree *tree)
{
    node_free(tree->root);
}

struct time_entry time_tree_floor(const struct time_tree *tree, uint64_t key, struct time_path *path)
{
    struct time_node *node = tree->root;
    uint64_t next_key = UINT64_MAX;
    for (unsigned level = tree->height;; level--) {
        unsigned slot = node_floor(node, key);
        path->nodes[level] = node;
        path->slots[level] = slot;
        /* A node is split when it fills, so its last key is always unused. */
        next_key = LESSER(next_key, node->keys[slot + 1]);
        if (level == 0)
            return (struct time_entry){node->keys[slot], next_key, node->times[slot],
                                       slot > 0 ? &node->times[slot - 1] : NULL,
                                       slot + 1 < node->count ? &node->times[slot + 1] : NULL};
        node = node->children[slot];
    }
}

void time_tree_retime(struct time_tree *tree, const struct time_path *path, struct timestamp time)
{
    struct timestamp least = tree->height > 0 ? path->nodes[1]->times[path->slots[1]] : tree->least;
    struct timestamp *held = &path->nodes[0]->times[path->slots[0]];
    bool least_stays = timestamp_less(least, *held) && timestamp_less(least, time);
    *held = time;
    if (!least_stays)
        summarise(tree, path, 0);
}

void time_tree_put(struct time_tree *tree, uint64_t key, struct timestamp time)
{
    struct time_path path;
    struct time_entry entry = time_tree_floor(tree, key, &path);
    if (entry.key == key) {
        time_tree_retime(tree, &path, time);
        return;
    }
    node_insert(path.nodes[0], path.slots[0] + 1, key, time, NULL);
    /* Tables are added, and checkpoints loaded, in key order. Even splits would leave each node half empty.
     */
    unsigned kept = entry.next_key == UINT64_MAX ? FANOUT - 2 : FANOUT / 2;
    unsigned level = 0;
    while (path.nodes[level]->count == FANOUT)
        split(tree, &path, level++, kept);
    summarise(tree, &path, level);
}

/* Nodes are freed when empty and never merged: the height stays logarithmic in the insertions. */
void time_tree_erase(struct time_tree *tree, uint64_t key)
{
    struct time_path path;
    struct time_entry entry = time_tree_floor(tree, key, &path);
    INVARIANT(key != 0 && entry.key == key);
    unsigned level = 0;
    while (level < tree->height && path.nodes[level]->count == 1)
        free(path.nodes[level++]);
    struct time_node *node = path.nodes[level];
    node_move(node, path.slots[level], node, path.slots[level] + 1);
    node->keys[--node->count] = UINT64_MAX;
    summarise(tree, &path, level);
    while (tree->height > 0 && tree->root->count == 1) {
        struct time_node *old_root = tree->root;
        tree->root = old_root->children[0];
        tree->height--;
        free(old_root);
    }
}
