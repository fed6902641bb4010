/* Feeds, sources and spans as the control socket shows them. Each function returns a new reference. */
#pragma once

#include "control/jobs/job.h"

/* It has a relay, and is not retrying. */
bool view_is_up(const struct source_task *task);
/* What a source is doing, in a few words. */
const char *view_activity(const struct source_task *task);
/* Rows a second in these of its ranges, by its relay's last sample. */
uint64_t view_rate_in(const struct source_task *task, struct span span);
json_t *view_source(const struct job *job, const struct source_task *task, int64_t now);
/* The figures that stay meaningful after the feed has stopped. */
json_t *view_progress(const struct feed *feed);
/* With `in_full`, also each source. */
json_t *view_job(const struct job *job, bool in_full);

struct span_query {
    bool lagging_only;
    size_t limit;
    int64_t now;
    json_t *spans; /* the first so many */
    size_t total;
};

/* Adds a running job's spans, its slowest sources first. A span lies in one table, on one core, at one time.
 */
void view_spans(const struct job *job, struct span_query *query);
