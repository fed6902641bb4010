#include "drivers/source/etcd/contents.h"

#include "drivers/etcd/grpc.h"

#define CAPACITY_MIN 64

static uint64_t never_zero(uint64_t hash)
{
    return hash != 0 ? hash : 1;
}

static uint64_t hash_key(const Etcd__Pair *pair)
{
    return never_zero(bytes_hash(pair->key.data, pair->key.len, 0));
}

/* Stored witnesses depend on it. */
static uint64_t hash_pair(uint64_t key, const Etcd__Pair *pair)
{
    const int64_t numbers[] = {pair->create_revision, pair->mod_revision, pair->version, pair->lease};
    return never_zero(
        bytes_hash(pair->value.data, pair->value.len, bytes_hash(numbers, sizeof numbers, key)));
}

/* The key's slot, or the free one that it would take. */
static struct etcd_slot *find(const struct etcd_contents *self, uint64_t key)
{
    size_t index = key & (self->capacity - 1);
    while (self->slots[index].key != 0 && self->slots[index].key != key)
        index = (index + 1) & (self->capacity - 1);
    return &self->slots[index];
}

static uint64_t pair_at(const struct etcd_contents *self, uint64_t key)
{
    return self->capacity > 0 ? find(self, key)->pair : 0;
}

/* Deleted keys are left behind, so memory follows the keys that exist. */
static void make_room(struct etcd_contents *self)
{
    struct etcd_contents old = *self;
    for (self->capacity = CAPACITY_MIN; self->capacity < 2 * self->keys;)
        self->capacity *= 2;
    self->slots = memory_zeroed(self->capacity, sizeof *self->slots);
    self->used = self->keys;
    for (size_t index = 0; index < old.capacity; index++)
        if (old.slots[index].pair != 0)
            *find(self, old.slots[index].key) = old.slots[index];
    free(old.slots);
}

/* Returns whether the key was there. */
static bool replace(struct etcd_contents *self, uint64_t key, uint64_t pair)
{
    if (self->used >= self->capacity / 4 * 3)
        make_room(self);
    struct etcd_slot *slot = find(self, key);
    bool was_there = slot->pair != 0;
    self->used += slot->key == 0;
    self->keys = self->keys - was_there + (pair != 0);
    self->sum += pair - slot->pair;
    *slot = (struct etcd_slot){key, pair};
    return was_there;
}

void etcd_contents_free(struct etcd_contents *self)
{
    free(self->slots);
    *self = (struct etcd_contents){0};
}

void etcd_contents_put(struct etcd_contents *self, const Etcd__Pair *pair)
{
    uint64_t key = hash_key(pair);
    replace(self, key, hash_pair(key, pair));
}

bool etcd_contents_apply(struct etcd_contents *self, const Etcd__Event *event)
{
    uint64_t key = hash_key(event->pair);
    bool creates = !event->is_delete && event->pair->version == 1;
    return replace(self, key, event->is_delete ? 0 : hash_pair(key, event->pair)) != creates;
}

/* The 1 keeps an empty prefix from passing for no witness. */
static uint64_t digest_of(const struct etcd_contents *self)
{
    return self->sum + 1;
}

struct witness etcd_contents_witness(const struct etcd_contents *self)
{
    return (struct witness){2 * (uint64_t)self->revision, digest_of(self)};
}

/* The mark is the hash of the pair that is put, or of the one that is deleted. */
struct witness etcd_contents_early_witness(const struct etcd_contents *self, int64_t revision,
                                           const Etcd__Event *first)
{
    uint64_t mark = 0;
    if (first != NULL) {
        uint64_t key = hash_key(first->pair);
        mark = first->is_delete ? pair_at(self, key) : hash_pair(key, first->pair);
    }
    return (struct witness){2 * (uint64_t)revision - 1, digest_of(self) ^ mark};
}

static bool has_alone(const struct etcd_contents *self, const struct etcd_contents *other, uint64_t pair)
{
    for (size_t index = 0; index < self->capacity; index++)
        if (self->slots[index].pair == pair)
            return pair_at(other, self->slots[index].key) != pair;
    return false;
}

bool etcd_contents_fit_early_witness(const struct etcd_contents *before, const struct etcd_contents *after,
                                     struct witness witness)
{
    uint64_t mark = witness.digest ^ digest_of(before);
    return mark == 0 || has_alone(before, after, mark) || has_alone(after, before, mark);
}
