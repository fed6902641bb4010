/* How far a feed's files have got from its spool to a remote sink. */
#pragma once

#include "control/status/table_status.h"
#include "frontier/base/error.h"

#define SINK_METRICS_MAX 8

/* One of a sink's own. Its destination keeps the value, in the host's `metrics` at the same index. */
struct sink_metric {
    const char *name; /* after "tidemark_", and its field in a feed's "delivery"; NULL ends a table */
    bool is_counter;
    const char *help;
};

struct delivery_status {
    uint64_t spooled_bytes; /* committed, and not delivered yet */
    uint64_t spooled_files;
    uint64_t owed_files;      /* that have left the spool, and wait for a snapshot that could be made now */
    uint64_t delivered_bytes; /* these three since the feed last started */
    uint64_t delivered_files;
    uint64_t retries;
    uint64_t metrics[SINK_METRICS_MAX]; /* its sink's own */
    int64_t resolved;   /* the wall of the last RESOLVED that was delivered; 0 before the first */
    int64_t high_water; /* the wall of the last commit that is known to be wholly in the sink; 0 if none is */
    bool defers;        /* rows wait for a snapshot once they have left the spool */
    int64_t pace_ns;    /* the time between those snapshots */
    struct error error; /* what it is retrying after, or what stopped it; none once it gets through again */
    bool awaits_writer; /* the error only says that another writer has the feed */
    struct table_statuses tables; /* of a format that makes tables */
};
