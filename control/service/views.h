/* Feeds, sources and spans as the control socket shows them. Each function returns a new reference. */
#pragma once

#include "control/service/job.h"

/* What a source is doing, in a few words. */
const char *view_activity(const struct shard *shard);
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
