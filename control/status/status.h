/* Snapshots of an appliance and its feeds: plain values, from which the control socket's answers, the metrics
 * and the live page are drawn. Their pointers are borrowed, and last until the control core's next turn. */
#pragma once

#include "control/status/aside_report.h"
#include "control/status/counters.h"
#include "drivers/source/gauges.h"
#include "frontier/base/timestamp.h"

enum job_state {
    JOB_RUNNING,
    JOB_PAUSED,
    JOB_FAILED,
    JOB_SUCCEEDED,
    JOB_CANCELED,
    JOB_STATES,
};

const char *job_state_name(enum job_state state);

/* Each has more than the one before, and costs more. */
enum status_detail {
    DETAIL_FEED,
    DETAIL_SOURCES,
    DETAIL_ALL,
};

/* The figures of a run that stay meaningful after it has stopped. */
struct feed_progress {
    struct timestamp high_water;
    int64_t resolved;
    struct feed_counters counters;
    double last_commit_seconds;
};

struct source_status {
    const char *name;
    struct source_counters totals; /* with DETAIL_ALL, as are the next two */
    uint64_t ranges;
    uint64_t lagging_ranges;

    /* While its feed is live. */
    struct source_counters run;
    const char *activity;
    const char *error; /* NULL for none */
    struct timestamp high_water;
    int64_t lag_ns; /* negative once it has finished */
    bool is_up;
    bool is_lagging;
    bool is_scanning;
    uint64_t scan_chunks; /* of a scan that it owes */
    uint64_t scan_chunks_left;
    uint64_t rows_per_second;
    uint64_t retained_log_bytes;
    int64_t move_pause_ns;
    const struct source_gauges *gauges; /* its driver's own */
};

struct table_rate {
    const char *topic;
    uint64_t rows_per_second;
};

struct table_rates {
    struct table_rate *items;
    size_t count;
};

struct table_time {
    const char *topic;
    int64_t complete_wall; /* 0 if none is known */
    bool is_scanning;
};

struct feed_status {
    int64_t now; /* the wall at which it was taken */
    const char *name;
    const char *sink;
    const char *folder;
    enum job_state state;
    const char *error; /* its own, a source's or its delivery's; NULL for none */
    bool is_settling;
    bool is_healthy;
    bool is_otherwise_healthy; /* but for the tables that are set aside */
    struct aside_report set_aside;
    bool is_stopped_by_error;
    struct text_list releasing; /* sources */
    bool has_progress;
    struct feed_progress progress; /* of this run, or else of the last */
    struct feed_counters totals;   /* of all runs */
    const struct job_counters *counters;
    const struct delivery_status *delivery; /* NULL unless its sink is remote */
    const struct sink_metric *sink_metrics; /* may be NULL */
    int64_t complete_wall;                  /* of the tables that no scan holds back */
    /* Those that one does; then, from DETAIL_SOURCES on, the others. Each part is in order of topics. */
    VECTOR(struct table_time) table_times;
    VECTOR(struct source_status) sources; /* from DETAIL_SOURCES on */

    bool is_live; /* its feed runs, and is meant to; only then are the rest set */
    uint64_t rows_per_second;
    int64_t lag_ns; /* the greatest of its sources' */
    int64_t lagging_threshold_ns;
    struct source_status slowest;      /* or one that is in trouble */
    struct source_gauges gauges;       /* summed over its sources */
    struct table_rates busiest_tables; /* with DETAIL_ALL */
};

void feed_status_free(struct feed_status *status);

/* It lies in one table, on one core, at one time. */
struct span_status {
    const char *feed;
    const char *source;
    const char *table;
    int start; /* among the table's ranges */
    int end;
    int core; /* negative for none */
    struct timestamp time;
    bool is_lagging;
    uint64_t rows_per_second;
};

struct span_statuses {
    struct span_status *items;
    size_t count;
};

struct named_count {
    const char *name;
    uint64_t count;
};

struct core_status {
    bool is_drained;
    bool is_stalled;
    double load;
    uint64_t ranges;
    VECTOR(struct named_count) counters;
};

struct appliance_status {
    VECTOR(struct feed_status) feeds;
    VECTOR(struct core_status) cores;
};

void appliance_status_free(struct appliance_status *status);
