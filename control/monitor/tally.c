#include "control/monitor/tally.h"

#include "control/api/json_fields.h"
#include "control/sinks/status.h"
#include "drivers/system/clock.h"

#define BUCKETS 12

static const double duration_bounds[BUCKETS] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                                0.1,   0.25,   0.5,   1,    2.5,   10};
static const double latency_bounds[BUCKETS] = {0.1, 0.25, 0.5, 1, 2.5, 5, 7.5, 15, 60, 180, 600, 3600};

struct histogram {
    const double *bounds; /* in seconds */
    uint64_t at_most[BUCKETS];
    uint64_t count;
    double sum;
};

/* The sum of a count that now and then starts again from 0. */
struct running_total {
    uint64_t seen;
    uint64_t total;
};

struct tally {
    json_t *earlier;            /* the counters of the runs that have ended */
    json_t *earlier_of_sources; /* the same, by source name */
    uint64_t commits_seen;      /* of this run */
    uint64_t failures;
    bool is_stopped_by_error;
    struct running_total delivered_bytes, delivered_files, delivery_retries;
    struct histogram commit_duration;
    struct histogram commit_latency;
};

static void observe(struct histogram *self, int64_t duration_ns)
{
    double seconds = (double)GREATER(duration_ns, 0) / (double)SECOND;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        self->at_most[bucket] += seconds <= self->bounds[bucket];
    self->count++;
    self->sum += seconds;
}

static json_t *view_histogram(const struct histogram *self)
{
    json_t *buckets = json_array();
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        json_array_append_new(buckets,
                              json_pack("[fo]", self->bounds[bucket], json_count(self->at_most[bucket])));
    return json_pack("{so so sf}", "buckets", buckets, "count", json_count(self->count), "sum", self->sum);
}

/* Adds to `counters` in place, and returns them. */
static json_t *plus(json_t *counters, const json_t *earlier)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (counters, name, value)
        json_integer_set(value,
                         (json_int_t)LESSER((uint64_t)json_integer_value(value) +
                                                (uint64_t)json_integer_value(json_object_get(earlier, name)),
                                            INT64_MAX));
    return counters;
}

static json_t *feed_counters(const struct tally *self, const struct feed *feed)
{
    struct ledger_totals published = feed != NULL ? feed->ledger.published : (struct ledger_totals){0};
    return plus(json_pack("{so so so so so}", "rows_total", json_count(published.rows), "bytes_total",
                          json_count(published.bytes), "files_total", json_count(published.files),
                          "commits_total", json_count(published.commits), "refused_reports_total",
                          json_count(feed != NULL ? feed->refused_reports : 0)),
                self->earlier);
}

static json_t *source_counters(const struct tally *self, const char *name, const struct source_task *task)
{
    static const struct source_task none;
    task = task != NULL ? task : &none;
    return plus(json_pack("{so so so so so}", "rows_total", json_count(task->traffic.rows_received),
                          "bytes_total", json_count(task->traffic.bytes_received), "retransmits_total",
                          json_count(task->traffic.retransmits), "retries_total",
                          json_count(task->retries.total), "moves_total",
                          json_count(task->routing.moves_made)),
                json_object_get(self->earlier_of_sources, name));
}

struct tally *tally_create(void)
{
    struct tally *self = NEW(struct tally);
    self->earlier_of_sources = json_object();
    self->commit_duration.bounds = duration_bounds;
    self->commit_latency.bounds = latency_bounds;
    return self;
}

void tally_destroy(struct tally *self)
{
    if (self == NULL)
        return;
    json_decref(self->earlier);
    json_decref(self->earlier_of_sources);
    free(self);
}

/* A turn finishes at most one commit, so none is missed. */
static void note_commit(struct tally *self, const struct feed *feed)
{
    if (feed->ledger.published.commits == self->commits_seen)
        return;
    self->commits_seen = feed->ledger.published.commits;
    observe(&self->commit_duration, feed->cadence.commit_duration_ns);
    int64_t now = clock_wall_ns();
    VECTOR_EACH (task, feed->tasks)
        if (task->progress.published_from_wall != 0 && !task->exhausted)
            observe(&self->commit_latency, now - task->progress.published_from_wall);
}

static void follow_count(struct running_total *self, uint64_t count)
{
    self->total += count >= self->seen ? count - self->seen : count;
    self->seen = count;
}

void tally_follow(struct tally *self, const struct job *job)
{
    bool is_stopped_by_error = job->error.kind != ERROR_NONE;
    self->failures += is_stopped_by_error && !self->is_stopped_by_error;
    self->is_stopped_by_error = is_stopped_by_error;
    if (job->feed != NULL)
        note_commit(self, job->feed);
    if (job->delivery_status != NULL) {
        follow_count(&self->delivered_bytes, job->delivery_status->delivered_bytes);
        follow_count(&self->delivered_files, job->delivery_status->delivered_files);
        follow_count(&self->delivery_retries, job->delivery_status->retries);
    }
}

void tally_end_run(struct tally *self, const struct feed *feed)
{
    note_commit(self, feed);
    self->commits_seen = 0;
    json_t *counters = feed_counters(self, feed);
    json_decref(self->earlier);
    self->earlier = counters;
    VECTOR_EACH (task, feed->tasks) {
        const char *name = feed->source_names.items[task - feed->tasks.items];
        json_object_set_new_nocheck(self->earlier_of_sources, name, source_counters(self, name, task));
    }
}

void tally_show_feed(const struct tally *self, const struct job *job, json_t *view)
{
    json_object_update_new(view, feed_counters(self, job->feed));
    if (job->delivery_status != NULL)
        json_object_update_new(json_object_get(view, "delivery"),
                               json_pack("{so so so sb}", "bytes_total",
                                         json_count(self->delivered_bytes.total), "files_total",
                                         json_count(self->delivered_files.total), "retries_total",
                                         json_count(self->delivery_retries.total), "up",
                                         job->delivery_status->error.kind == ERROR_NONE));
    json_object_update_new(view, json_pack("{so so so}", "failures_total", json_count(self->failures),
                                           "commit_duration_seconds", view_histogram(&self->commit_duration),
                                           "commit_latency_seconds", view_histogram(&self->commit_latency)));
}

void tally_show_source(const struct tally *self, const char *name, const struct source_task *task,
                       json_t *view)
{
    json_object_update_new(view, source_counters(self, name, task));
}
