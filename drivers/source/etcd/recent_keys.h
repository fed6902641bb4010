/* Which layout each key has had since the last barrier. The layouts' files are open side by side and come in
 * any order, so a key may go to another only after a barrier. */
#pragma once

#include "frontier/base/bytes.h"

#define RECENT_KEYS_SLOTS (1 << 15)

/* All zeros is empty. */
struct recent_keys {
    size_t count;
    uint64_t slots[RECENT_KEYS_SLOTS]; /* a key's hash, with its variant in the low bits */
};

/* False if a barrier has to come first. A delete fits either layout of its key, so `*variant` may change. */
bool recent_keys_admit(struct recent_keys *self, struct slice key, bool is_delete, unsigned *variant);
void recent_keys_clear(struct recent_keys *self);
