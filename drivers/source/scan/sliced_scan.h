/* Lets a scan run beside the log, by giving its chunks in short slices between transactions.
 *
 * The first slice begins at the snapshot's place in the log. Each begins with a tick, which stamps its rows,
 * and ends with a barrier. So a key's rows stay in order, whichever cores they go to. Chunks are read ahead,
 * and given only once they are whole, so a slow or locked table does not keep the log waiting. Only chunks
 * that outgrow READ_AHEAD_BYTES are given as they come.
 *
 * Invariants:
 *   1. No chunk is open between slices.
 *   2. A row is given as it is now: the log has not changed it since the snapshot, or those changes are in.
 *   3. No chunk of a table that is lost is given, so none is recorded as done. */
#pragma once

#include "drivers/source/scan/overtaken.h"

#define READ_AHEAD_BYTES (32 * MIB)

/* A driver's scan of one snapshot. */
struct chunk_reader {
    /* Chunk events, barriers, which follow the chunks begun before them, EVENT_NONE, EVENT_ERROR, and at last
     * EVENT_END. It asks its database for no further chunk unless it `may_start`. */
    enum source_event_kind (*next)(struct chunk_reader *self, bool may_start, struct source_event *event);
    /* What it gives must come before the log goes on, as a truncate must. Once false, it stays so. */
    bool holds_log;
};

struct slicing {
    int64_t slice_ns;  /* for which the log waits */
    int64_t direct_ns; /* for so long at first it waits too, and chunks are given as they come */
    unsigned lanes;
    size_t read_ahead_bytes;
};

struct sliced_scan;

/* It starts in its first slice. Each chunk that it has given is added to `done`. */
struct sliced_scan *sliced_scan_create(struct chunk_reader *reader, struct slicing slicing,
                                       struct span_set *done);
void sliced_scan_destroy(struct sliced_scan *self);
/* Before the first event, for each table that has rows to give. The layout is borrowed. */
void sliced_scan_add_table(struct sliced_scan *self, const struct layout *layout);
/* Between slices, once all its chunks are done. */
void sliced_scan_remove_table(struct sliced_scan *self, uint32_t table);

/* Within a slice: the reader's kinds of event, and EVENT_END at the slice's end. */
enum source_event_kind sliced_scan_next(struct sliced_scan *self, int64_t now_ns, struct source_event *event);
/* All is given that the reader had. */
bool sliced_scan_is_finished(const struct sliced_scan *self);

/* The rest is for between slices. */
void sliced_scan_read_ahead(struct sliced_scan *self);
/* A slice would have something to do. */
bool sliced_scan_is_ready(const struct sliced_scan *self);
/* For each EVENT_CHANGE and EVENT_TRUNCATE. False if the table's scan is lost by it, and has to begin again:
 * its columns are others now, or a row was taken from a table without a key. */
bool sliced_scan_note(struct sliced_scan *self, enum source_event_kind kind,
                      const struct source_event *event);
/* Of memory that those take. The driver must end the scan before that is too much. */
size_t sliced_scan_noted_bytes(const struct sliced_scan *self);

/* Whether to sleep on the reader's connections too. */
bool sliced_scan_wants_input(const struct sliced_scan *self);
/* The longest sleep. */
int64_t sliced_scan_prepare_sleep(const struct sliced_scan *self, int64_t now_ns);
