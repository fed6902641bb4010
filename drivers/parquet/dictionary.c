#include "drivers/parquet/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PLAIN_SIZE_MAX (256 * KIB)
#define ENTRIES_MAX 16384
/* Below this many, it is too early to say that values do not repeat. */
#define ENTRIES_ON_TRIAL 1024
#define SLOTS_PER_ENTRY 4
/* Values that were made to collide end the dictionary, and do not slow the writer. */
#define PROBES_MAX 64

bool dictionary_pays(const struct dictionary *self)
{
    return self->entries.count * 8 <= self->uses * 7;
}

static void grow_slots(struct dictionary *self)
{
    free(self->slots);
    self->slot_count = GREATER(4 * self->slot_count, 64);
    self->slots = memory_zeroed(self->slot_count, sizeof *self->slots);
    for (size_t index = 0; index < self->entries.count; index++) {
        size_t slot = self->entries.items[index].hash;
        while (self->slots[slot &= self->slot_count - 1] != 0)
            slot++;
        self->slots[slot] = (uint16_t)(index + 1);
    }
}

static int add(struct dictionary *self, uint16_t *slot, uint32_t hash, struct slice value, size_t width)
{
    if (self->plain.length + value.length > PLAIN_SIZE_MAX || self->entries.count == ENTRIES_MAX ||
        (self->entries.count >= ENTRIES_ON_TRIAL && !dictionary_pays(self)))
        return DICTIONARY_FULL;
    uint8_t *end = plain_put(buffer_reserve(&self->plain, 4 + value.length), value, width);
    self->plain.length = (size_t)(end - self->plain.data);
    *VECTOR_PUSH(self->entries) = (struct dictionary_entry){
        hash, (uint32_t)(self->plain.length - value.length), (uint32_t)value.length};
    *slot = (uint16_t)self->entries.count;
    return *slot - 1;
}

int dictionary_find(struct dictionary *self, struct slice value, size_t width, size_t uses)
{
    if (UNLIKELY(self->entries.count * SLOTS_PER_ENTRY >= self->slot_count))
        grow_slots(self);
    self->uses += uses;
    uint32_t hash = (uint32_t)XXH3_64bits(value.data, value.length);
    for (size_t probe = 0; probe < PROBES_MAX; probe++) {
        uint16_t *slot = &self->slots[(hash + probe) & (self->slot_count - 1)];
        if (*slot == 0)
            return add(self, slot, hash, value, width);
        if (self->entries.items[*slot - 1].hash == hash &&
            slice_equal(dictionary_value(self, *slot - 1U), value))
            return *slot - 1;
    }
    return DICTIONARY_FULL;
}

void dictionary_free(struct dictionary *self)
{
    buffer_free(&self->plain);
    VECTOR_FREE(self->entries);
    free(self->slots);
    *self = (struct dictionary){0};
}
