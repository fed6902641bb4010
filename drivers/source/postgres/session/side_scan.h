/* Runs a scan beside the log: it says when a slice is due, and when the scan gives its snapshot up.
 *
 * A scan does that when its snapshot is old, when the catalog has changed, or when the log's changes to its
 * tables take too much memory. It then resumes at a new snapshot, just as after a crash. */
#pragma once

#include "drivers/source/postgres/session/catalog_watch.h"

struct side_scan {
    struct catalog_watch *watch;
    int64_t snapshot_lifetime_ns;
    struct scan scan;
    struct sliced_scan *slices; /* NULL unless it runs */
    int64_t began_ns;
    uint64_t log_goal; /* the end of the log when the last slice ended */
    int64_t log_turn_end_ns;
    int64_t next_read_ns;
    uint64_t awaited_xid; /* a new snapshot will not wait long once all before this are over; 0 for none */
    int64_t next_poll_ns;
};

static inline bool side_scan_is_running(const struct side_scan *self)
{
    return self->slices != NULL;
}

/* Once a catalog has been applied and its chunks are planned. A slice begins. */
void side_scan_start(struct side_scan *self, bool is_first);
void side_scan_close(struct side_scan *self);
/* After a slice's EVENT_END. It closes the scan if that was the last. */
void side_scan_end_slice(struct side_scan *self, int64_t now_ns);

/* The rest is for between slices. This reads ahead, at once if the log is idle. */
void side_scan_tend(struct side_scan *self, int64_t now_ns, bool log_is_idle);
/* `position` is how far the log has been read. */
bool side_scan_is_due(const struct side_scan *self, int64_t now_ns, uint64_t position);
/* For each change and truncate of the log. It may close the scan. */
void side_scan_note(struct side_scan *self, enum source_event_kind kind, const struct source_event *event);

/* Adds what to sleep on, and returns the longest sleep. */
int64_t side_scan_prepare_sleep(const struct side_scan *self, int64_t now_ns, struct wait_set *set);
