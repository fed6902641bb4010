#include "control/status/counters.h"

#include "frontier/base/timestamp.h"

const double commit_duration_bounds[HISTOGRAM_BUCKETS] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                                          0.1,   0.25,   0.5,   1,    2.5,   10};
const double commit_latency_bounds[HISTOGRAM_BUCKETS] = {0.1, 0.25, 0.5, 1,   2.5, 5,
                                                         7.5, 15,   60,  180, 600, 3600};

/* A relay may report any figure, and a sum that wrapped would fall. */
static void add(uint64_t *sum, uint64_t more)
{
    *sum += LESSER(more, UINT64_MAX - *sum);
}

void feed_counters_add(struct feed_counters *sum, const struct feed_counters *more)
{
    add(&sum->rows, more->rows);
    add(&sum->bytes, more->bytes);
    add(&sum->files, more->files);
    add(&sum->commits, more->commits);
    add(&sum->refused_reports, more->refused_reports);
}

void source_counters_add(struct source_counters *sum, struct source_counters more)
{
    add(&sum->rows, more.rows);
    add(&sum->bytes, more.bytes);
    add(&sum->retransmits, more.retransmits);
    add(&sum->retries, more.retries);
    add(&sum->moves, more.moves);
}

void histogram_observe(struct histogram *self, const double bounds[HISTOGRAM_BUCKETS], int64_t duration_ns)
{
    double seconds = (double)GREATER(duration_ns, 0) / (double)SECOND;
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        self->at_most[bucket] += seconds <= bounds[bucket];
    self->count++;
    self->sum += seconds;
}

void job_counters_free(struct job_counters *self)
{
    VECTOR_EACH (named, self->earlier_of_sources)
        free(named->source);
    VECTOR_FREE(self->earlier_of_sources);
}

static void follow_count(struct running_total *self, uint64_t count)
{
    self->total += count >= self->seen ? count - self->seen : count;
    self->seen = count;
}

void job_counters_follow(struct job_counters *self, bool is_stopped_by_error,
                         const struct delivery_status *delivery)
{
    self->failures += is_stopped_by_error && !self->is_stopped_by_error;
    self->is_stopped_by_error = is_stopped_by_error;
    if (delivery == NULL)
        return;
    follow_count(&self->delivered_bytes, delivery->delivered_bytes);
    follow_count(&self->delivered_files, delivery->delivered_files);
    follow_count(&self->delivery_retries, delivery->retries);
    for (size_t index = 0; index < SINK_METRICS_MAX; index++)
        follow_count(&self->sink_metrics[index], delivery->metrics[index]);
}

static int by_source(const void *a, const void *b)
{
    return strcmp(((const struct named_counters *)a)->source, ((const struct named_counters *)b)->source);
}

static struct named_counters *find(const struct job_counters *self, const char *source)
{
    struct named_counters wanted = {.source = (char *)source};
    size_t count = self->earlier_of_sources.count;
    return count > 0 ? bsearch(&wanted, self->earlier_of_sources.items, count, sizeof wanted, by_source)
                     : NULL;
}

void job_counters_add_source(struct job_counters *self, const char *source, struct source_counters run)
{
    struct named_counters *named = find(self, source);
    if (named != NULL) {
        source_counters_add(&named->counters, run);
        return;
    }
    named = VECTOR_PUSH(self->earlier_of_sources);
    for (; named > self->earlier_of_sources.items && strcmp(named[-1].source, source) > 0; named--)
        *named = named[-1];
    *named = (struct named_counters){text_copy(source), run};
}

struct source_counters job_counters_of_source(const struct job_counters *self, const char *source)
{
    const struct named_counters *named = find(self, source);
    return named != NULL ? named->counters : (struct source_counters){0};
}
