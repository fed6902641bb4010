/* What stands in for a job's feed while that is spread over parts; see control/spread/leader.h. */
#pragma once

#include "control/status/status.h"
#include "control/status/table_list.h"

struct job_leader {
    /* Returns the work done. */
    unsigned (*poll)(struct job_leader *self, int64_t now_ns);
    int64_t (*sleep_ns)(const struct job_leader *self);
    /* Its parts have yet to catch up with the job's state. */
    bool (*is_settling)(const struct job_leader *self);
    /* This node does not reach the sink, whatever those of its parts do. */
    bool (*is_cut_off)(const struct job_leader *self, int64_t now_ns);
    /* Adds what only the parts know, before the status is judged. */
    void (*describe)(struct job_leader *self, struct feed_status *status, enum status_detail detail);
    struct table_list (*list_tables)(const struct job_leader *self);
    /* The name of the part that has this source, or of one that can ask about it. NULL if it has no parts. */
    const char *(*part_with)(const struct job_leader *self, const char *source);
    void (*close)(struct job_leader *self);
    bool has_ended; /* it has no parts any more, and the job goes on as an ordinary one */
};
