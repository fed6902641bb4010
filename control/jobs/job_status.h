/* Takes snapshots of a job. They borrow its texts, and so last until its next turn. */
#pragma once

#include "control/jobs/job.h"

/* Judged, and to be freed with feed_status_free. */
struct feed_status job_status(const struct job *job, enum status_detail detail);

struct span_query {
    bool lagging_only;
    size_t limit;
    int64_t now;
    struct span_statuses spans; /* the first so many */
    size_t total;
};

/* Adds a running job's spans, its slowest sources first. */
void job_spans(const struct job *job, struct span_query *query);
