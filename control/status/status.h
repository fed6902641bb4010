/* Snapshots of an appliance and its feeds: plain values, from which the control socket's answers, the metrics
 * and the live page are drawn. Their pointers are borrowed, and last until the control core's next turn. */
#pragma once

#include "control/status/aside_report.h"
#include "control/status/concern.h"
#include "control/status/counters.h"
#include "control/status/relays_status.h"
#include "drivers/source/gauges.h"
#include "frontier/base/timestamp.h"

/* A source whose timestamps are this far ahead of the appliance's clock has no lag that can be measured. */
#define CLOCK_LEAD_MAX_NS (60 * SECOND)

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
    DETAIL_TABLES,
    DETAIL_ALL,
};

/* The figures of a run that stay meaningful after it has stopped. */
struct feed_progress {
    struct timestamp high_water;
    int64_t resolved;
    struct feed_counters counters;
    uint64_t published_rows; /* these two in all the feed's life */
    uint64_t published_bytes;
    double last_commit_seconds;
};

/* What a feed's sources keep of their logs for it. */
struct held_log {
    size_t sources;
    size_t unmeasured; /* of those */
    uint64_t bytes;
    int64_t wall; /* of the oldest measurement; 0 if there is none */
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
    int64_t lag_ns;  /* negative once it has finished */
    int64_t lead_ns; /* of its timestamps over this machine's clock, if that is too much; otherwise 0 */
    bool has_relay;
    bool is_silent;
    bool is_set_aside; /* and listed as such */
    bool is_up;
    bool is_lagging;
    bool is_scanning;
    uint64_t scan_chunks; /* of a scan that it owes */
    uint64_t scan_chunks_left;
    uint64_t rows_per_second;
    uint64_t retained_log_bytes;
    int64_t move_pause_ns;
    const struct source_gauges *gauges; /* its driver's own */

    /* Judged. */
    enum severity severity;
    size_t rank; /* 0 for the worst of its feed */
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

/* Of a feed that is spread. */
struct part_status {
    uint32_t file_node; /* NODE in the names of its files */
    const char *node;   /* of the cluster; NULL outside one, or if it is not known */
    const char *condition;
    const char *error; /* NULL for none */
    int64_t lag_ns;    /* of its files; negative if it is not known */
    uint64_t rows_per_second;
    VECTOR(const char *) sources;
};

struct feed_status {
    int64_t now; /* the wall at which it was taken */
    const char *name;
    const char *sink;
    const char *folder;
    enum job_state state;
    const char *error;   /* its own, a source's or its delivery's; NULL for none */
    const char *refusal; /* why an alteration was taken back; NULL for none */
    bool is_settling;
    bool is_open;     /* its feed may still commit or deliver */
    bool is_stopping; /* with the process */
    struct aside_report set_aside;
    bool is_stopped_by_error;
    struct text_list releasing; /* sources */
    struct held_log held_log;
    bool has_progress;
    struct feed_progress progress; /* of this run, or else of the last */
    struct feed_counters totals;   /* of all runs */
    const struct job_counters *counters;
    const struct delivery_status *delivery; /* NULL unless its sink is remote */
    const struct sink_metric *sink_metrics; /* may be NULL */
    int64_t complete_wall;                  /* in the sink, of the tables that no scan holds back */
    /* Those that one does; then, from DETAIL_TABLES on, the others. Each part is in order of topics. */
    VECTOR(struct table_time) table_times;
    VECTOR(struct source_status) sources;
    VECTOR(struct part_status) parts;

    bool is_live; /* its feed runs, and is meant to; only then are these set */
    int64_t opened_wall;
    int64_t lagging_threshold_ns;
    bool awaits_sink;                  /* its spool is full */
    size_t slowest;                    /* the source that holds the high-water */
    struct table_rates busiest_tables; /* with DETAIL_ALL */

    /* Judged from all the above; see health.h. */
    const char *condition; /* its state, or the way into that */
    struct concern concern;
    bool is_healthy;
    bool is_otherwise_healthy; /* but for the tables that are set aside */
    bool error_is_set_aside;   /* it only repeats what that report says */
    int64_t sink_complete;     /* a wall; 0 if none is known */
    int64_t sink_lag_ns;       /* negative if there is none, or it cannot be measured */
    bool is_sink_behind;
    uint64_t rows_per_second;
    int64_t lag_ns; /* the greatest of its sources' */
    size_t sources_down;
    size_t blamed;               /* its worst source if any is in trouble, or else the slowest */
    struct source_gauges gauges; /* summed over its sources */
    size_t rank;                 /* a verdict sets it: 0 for the worst feed */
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

struct ranked_concern {
    const struct concern *concern;
    const struct feed_status *feed; /* NULL for one of the appliance */
};

struct judgement {
    enum severity severity;
    char *text;
};

struct appliance_status {
    bool is_stopping;
    VECTOR(struct feed_status) feeds;
    VECTOR(struct core_status) cores;
    struct relays_status relays;

    /* Judged from the above; see verdict.h. */
    struct judgement verdict;
    bool is_healthy;
    size_t feeds_troubled;
    struct concern of_cores, of_relays;
    VECTOR(struct ranked_concern) concerns; /* the worst first */
    uint64_t rows_per_second;
    int64_t sink_lag_ns; /* the greatest of the running feeds'; negative for none */
    struct judgement lag;
};

void appliance_status_free(struct appliance_status *status);
