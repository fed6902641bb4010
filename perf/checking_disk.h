/* A disk that keeps nothing. Off the stopwatch, it counts the rows and checks a sample of them.
 * Every operation ends at once, except that a sync takes a set time. */
#pragma once

#include "drivers/disk/disk.h"
#include "perf/stopwatch.h"
#include "perf/workload.h"

struct operation_queue {
    struct disk_operation *items[DISK_DEPTH];
    int64_t due_ns[DISK_DEPTH];
    size_t added;
    size_t taken;
};

struct checking_disk {
    struct disk disk;
    struct workload *workload;
    struct stopwatch *stopwatch;
    int64_t sync_ns;
    bool is_parquet; /* or else JSON; it can be set before the first operation */
    VECTOR(struct buffer) files;
    struct operation_queue syncs;
    struct operation_queue others;
    uint64_t rows;
    uint64_t rows_checked;
    uint64_t rows_wrong;
};

void checking_disk_init(struct checking_disk *self, struct workload *workload, struct stopwatch *stopwatch,
                        int64_t sync_ns);
