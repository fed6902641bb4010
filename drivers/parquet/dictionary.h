/* A chunk's distinct values, for as long as they are few. */
#pragma once

#include "drivers/parquet/leaf.h"

#define DICTIONARY_FULL (-1)

struct dictionary_entry {
    uint32_t hash;
    uint32_t offset; /* of the value's bytes */
    uint32_t length;
};

/* All zeros is empty. */
struct dictionary {
    struct buffer plain;
    VECTOR(struct dictionary_entry) entries;
    uint16_t *slots; /* an index plus one, or 0 */
    size_t slot_count;
    uint64_t uses;
};

/* The index of a value that is used `uses` more times. It is DICTIONARY_FULL for a new one if the dictionary
 * has grown too large, or does not pay. */
int dictionary_find(struct dictionary *self, struct slice value, size_t width, size_t uses);
/* Whether enough of the values were repeats. */
bool dictionary_pays(const struct dictionary *self);
void dictionary_free(struct dictionary *self);

static inline struct slice dictionary_value(const struct dictionary *self, size_t index)
{
    return slice_of(self->plain.data + self->entries.items[index].offset, self->entries.items[index].length);
}
