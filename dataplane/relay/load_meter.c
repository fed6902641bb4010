#include "dataplane/relay/load_meter.h"

#define SAMPLES_MAX 4096

static void thin_out(struct load_meter *self)
{
    struct range_load *samples = self->samples.items;
    self->samples.count /= 2;
    for (size_t index = 0; index < self->samples.count; index++) {
        struct range_load kept = samples[2 * index + (bytes_hash(&index, sizeof index, self->random) & 1)];
        samples[index] = (struct range_load){kept.key, 2 * kept.rows, 2 * kept.bytes};
    }
    self->stride *= 2;
}

void load_meter_sample(struct load_meter *self, uint64_t key, size_t bytes)
{
    self->stride = GREATER(self->stride, 1);
    *VECTOR_PUSH(self->samples) = (struct range_load){key, self->stride, self->stride * bytes};
    if (self->samples.count == SAMPLES_MAX)
        thin_out(self);
    /* An uneven step, since transactions tend to visit their tables in a fixed order. */
    self->random = bytes_hash(&self->random, sizeof self->random, 0);
    self->countdown = self->random % (2 * self->stride - 1);
}

static int by_key(const void *a, const void *b)
{
    uint64_t left = ((const struct range_load *)a)->key;
    uint64_t right = ((const struct range_load *)b)->key;
    return (left > right) - (left < right);
}

struct range_loads load_meter_take(struct load_meter *self)
{
    struct range_loads loads = self->samples;
    self->samples = (struct range_loads){0};
    self->stride = GREATER(self->stride * loads.count / (SAMPLES_MAX * 3 / 4), 1);
    self->countdown = LESSER(self->countdown, self->stride);
    VECTOR_SORT(loads, by_key);
    size_t kept = 0;
    VECTOR_EACH (sample, loads) {
        if (kept == 0 || loads.items[kept - 1].key != sample->key) {
            loads.items[kept++] = *sample;
        } else {
            loads.items[kept - 1].rows += sample->rows;
            loads.items[kept - 1].bytes += sample->bytes;
        }
    }
    loads.count = kept;
    return loads;
}
