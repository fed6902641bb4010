/* One real aggregator with one feed, between a benchmark's port and a disk that checks what it is given. */
#pragma once

#include "dataplane/aggregator/aggregator.h"
#include "perf/checking_disk.h"

struct core_rig {
    struct core_handle handle;
    struct mailbox reports;
    struct aggregator *aggregator;
    struct checking_disk *disk;
    uint64_t rows_reported;
    uint64_t bytes_reported;
    uint64_t files_reported;
};

void core_rig_start(struct core_rig *self, struct port_queue *queue, struct checking_disk *disk,
                    struct output_settings output);
/* `secret` is NULL for no encryption. */
void core_rig_open_stream(struct core_rig *self, uint32_t session, uint32_t window, const uint8_t *secret);
/* Returns the work done. */
unsigned core_rig_turn(struct core_rig *self, int64_t now_ns);
/* Cuts, and turns until all rows are reported durable. Aborts unless they are these many, and right. */
void core_rig_finish(struct core_rig *self, uint64_t rows);
