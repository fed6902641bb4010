#include "drivers/source/etcd/recent_keys.h"

#include "drivers/source/etcd/rows.h"

#define VARIANT_BITS ((uint64_t)ETCD_VARIANTS - 1)
#define TAKEN_BIT (UINT64_C(1) << 63)

bool recent_keys_admit(struct recent_keys *self, struct slice key, bool is_delete, unsigned *variant)
{
    uint64_t hash = (bytes_hash(key.data, key.length, 0) | TAKEN_BIT) & ~VARIANT_BITS;
    size_t place = hash / ETCD_VARIANTS % RECENT_KEYS_SLOTS;
    while (self->slots[place] != 0 && (self->slots[place] & ~VARIANT_BITS) != hash)
        place = (place + 1) % RECENT_KEYS_SLOTS;
    uint64_t *slot = &self->slots[place];
    if (*slot == 0) {
        if (self->count == RECENT_KEYS_SLOTS / 4 * 3)
            return false;
        self->count++;
        *slot = hash | *variant;
    }
    if (is_delete)
        *variant |= *slot & ETCD_BINARY_VALUE;
    return *slot == (hash | *variant);
}

void recent_keys_clear(struct recent_keys *self)
{
    if (self->count > 0)
        memset(self, 0, sizeof *self);
}
