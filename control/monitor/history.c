#include "control/monitor/history.h"

#include "control/api/json_fields.h"

/* Moves `*last` on, and returns the rise for each second. */
static double rise(uint64_t *last, uint64_t value, int64_t elapsed_ns)
{
    double risen = (double)(value - *last);
    *last = value;
    return risen * (double)SECOND / (double)elapsed_ns;
}

static void measure(struct core_time *time, uint64_t total_ns, int64_t elapsed_ns)
{
    double share = rise(&time->ns, total_ns, elapsed_ns) / (double)SECOND;
    time->share = LESSER(share, 1.0);
}

void history_add(struct history *self, const struct cores *cores, struct history_lags lags, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - self->sampled_ns;
    for (uint32_t core = 0; core < cores->count; core++) {
        measure(&self->busy[core], core_counter(cores->handles[core], COUNTER_BUSY_NS), elapsed_ns);
        measure(&self->blocked[core], core_counter(cores->handles[core], COUNTER_BLOCKED_NS), elapsed_ns);
    }
    struct history_sample sample = {
        .steady_ns = now_ns,
        .rows_per_second = (uint64_t)rise(&self->rows, cores_total(cores, COUNTER_ROWS), elapsed_ns),
        .bytes_per_second = (uint64_t)rise(&self->bytes, cores_total(cores, COUNTER_BYTES), elapsed_ns),
        .lags = lags,
    };
    if (self->sampled_ns != 0)
        self->samples[self->count++ % HISTORY_SAMPLES] = sample;
    self->sampled_ns = now_ns;
}

json_t *history_view(const struct history *self, int64_t now_ns)
{
    json_t *ages = json_array();
    json_t *rows = json_array();
    json_t *bytes = json_array();
    json_t *lags = json_array();
    json_t *sink_lags = json_array();
    for (uint64_t number = self->count - LESSER(self->count, HISTORY_SAMPLES); number < self->count;
         number++) {
        const struct history_sample *sample = &self->samples[number % HISTORY_SAMPLES];
        json_array_append_new(ages, json_seconds(GREATER(now_ns - sample->steady_ns, 0)));
        json_array_append_new(rows, json_count(sample->rows_per_second));
        json_array_append_new(bytes, json_count(sample->bytes_per_second));
        json_array_append_new(lags, json_seconds(sample->lags.of_sources_ns));
        json_array_append_new(sink_lags, json_seconds(sample->lags.of_sinks_ns));
    }
    return json_pack("{so so so so so}", "age_seconds", ages, "rows_per_second", rows, "bytes_per_second",
                     bytes, "lag_seconds", lags, "sink_lag_seconds", sink_lags);
}
