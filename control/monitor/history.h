/* The last minutes of throughput and lag, a sample each second, so that a chart is full when it is opened. */
#pragma once

#include <jansson.h>

#include "control/cores/cores.h"

#define HISTORY_SAMPLES 300

/* The greatest of the running feeds'; negative for none. */
struct history_lags {
    int64_t of_sources_ns;
    int64_t of_sinks_ns;
};

struct history_sample {
    int64_t steady_ns;
    uint64_t rows_per_second;
    uint64_t bytes_per_second;
    struct history_lags lags;
};

/* All zeros to begin with. */
struct history {
    struct history_sample samples[HISTORY_SAMPLES]; /* circular */
    uint64_t count;
    int64_t sampled_ns;
    uint64_t rows;
    uint64_t bytes;
    struct core_time {
        uint64_t ns;
        double share; /* of the last second */
    } busy[CORES_MAX], blocked[CORES_MAX];
};

static inline bool history_is_due(const struct history *self, int64_t now_ns)
{
    return now_ns - self->sampled_ns >= SECOND;
}

void history_add(struct history *self, const struct cores *cores, struct history_lags lags, int64_t now_ns);
/* A new reference to an object of lists, oldest sample first. */
json_t *history_view(const struct history *self, int64_t now_ns);
/* Adds another node's view to this one's, each sample to the one nearest in age: rates are summed, and the
 * greater lag is kept. */
void history_view_join(json_t *view, const json_t *other);
