/* What has been counted under a feed's name since the process started. A feed counts only its own run; these
 * outlive its runs, so that no counter falls when it is paused, altered or made again. */
#pragma once

#include "control/status/delivery_status.h"

#define HISTOGRAM_BUCKETS 12

struct feed_counters {
    uint64_t rows;
    uint64_t bytes;
    uint64_t files;
    uint64_t commits;
    uint64_t refused_reports;
};

struct source_counters {
    uint64_t rows;
    uint64_t bytes;
    uint64_t retransmits;
    uint64_t retries;
    uint64_t moves;
};

struct histogram {
    uint64_t at_most[HISTOGRAM_BUCKETS];
    uint64_t count;
    double sum;
};

/* In seconds. */
extern const double commit_duration_bounds[HISTOGRAM_BUCKETS];
extern const double commit_latency_bounds[HISTOGRAM_BUCKETS];

/* The sum of a count that now and then starts again from 0. */
struct running_total {
    uint64_t seen;
    uint64_t total;
};

struct named_counters {
    char *source;
    struct source_counters counters;
};

/* All zeros to begin with. */
struct job_counters {
    struct feed_counters earlier;                     /* of the runs that have ended */
    VECTOR(struct named_counters) earlier_of_sources; /* in name order */
    uint64_t failures;
    int64_t last_commit_wall; /* 0 before the first */
    bool is_stopped_by_error;
    struct running_total delivered_bytes, delivered_files, delivery_retries, sink_metrics[SINK_METRICS_MAX];
    struct histogram commit_duration;
    struct histogram commit_latency;
};

void feed_counters_add(struct feed_counters *sum, const struct feed_counters *more);
void source_counters_add(struct source_counters *sum, struct source_counters more);
void histogram_observe(struct histogram *self, const double bounds[HISTOGRAM_BUCKETS], int64_t duration_ns);

void job_counters_free(struct job_counters *self);
/* After each turn of its job. `delivery` may be NULL. */
void job_counters_follow(struct job_counters *self, bool is_stopped_by_error,
                         const struct delivery_status *delivery);
/* At the end of a run. */
void job_counters_add_source(struct job_counters *self, const char *source, struct source_counters run);
struct source_counters job_counters_of_source(const struct job_counters *self, const char *source);
