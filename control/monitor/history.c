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

static void join_sample(json_t *view, size_t index, const json_t *other, size_t other_index)
{
    static const char *const fields[] = {"rows_per_second", "bytes_per_second", "lag_seconds",
                                         "sink_lag_seconds"};
    for (size_t field = 0; field < COUNT_OF(fields); field++) {
        json_t *series = json_object_get(view, fields[field]);
        json_t *own = json_array_get(series, index);
        json_t *added = json_array_get(json_object_get(other, fields[field]), other_index);
        if (json_is_integer(own))
            json_array_set_new(series, index,
                               json_integer(json_integer_value(own) + json_integer_value(added)));
        else if (json_is_real(added) && json_real_value(added) >= json_number_value(own))
            json_array_set(series, index, added);
    }
}

void history_view_join(json_t *view, const json_t *other)
{
    size_t count = json_array_size(json_object_get(view, "age_seconds"));
    size_t other_count = json_array_size(json_object_get(other, "age_seconds"));
    /* Both take their samples at the same pace, so they are matched from the newest back. */
    for (size_t back = 1; back <= LESSER(count, other_count); back++)
        join_sample(view, count - back, other, other_count - back);
}
