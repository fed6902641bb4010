/* What a commit hands to its sink. */
#pragma once

#include "control/commit/completeness.h"

/* No row's wall lies outside them. They need not be reached. */
struct time_bounds {
    int64_t oldest_wall;
    int64_t newest_wall;
};

struct summarised_file {
    char *path;      /* relative to the sink or the spool */
    char *topic;     /* its table's; NULL for a RESOLVED file */
    uint64_t schema; /* as in its name */
    uint64_t rows;
    uint64_t bytes;
    uint64_t checksum;
    struct time_bounds bounds; /* of a RESOLVED file: its wall */
};

struct commit_summary {
    uint64_t number;
    VECTOR(struct summarised_file) files; /* in name order */
    struct completeness complete;         /* once these and all earlier files are read */
    int64_t high_water;                   /* a wall; NEVER until a source has begun */
    int64_t earlier_high_water;           /* of the commit before */
    bool must_be_safe;                    /* before a source goes on */
};

struct commit_observer {
    /* Once all of the commit's files are published. The summary is borrowed. Files that recovery publishes,
     * or that an earlier run left, are not told of. */
    void (*on_commit)(struct commit_observer *self, const struct commit_summary *summary);
};
