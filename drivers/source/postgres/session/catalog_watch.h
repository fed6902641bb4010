/* Keeps the stored catalog in step with the live one.
 *
 * The live catalog is always ahead of the log. So what a look at it finds is not applied at once: it waits as
 * `pending` until the log has been read up to the same moment. If rows must be scanned, a snapshot is taken
 * then, the catalog is read again inside it, and the log is read up to the snapshot.
 *
 * While the server keeps that snapshot waiting, the pending position moves on with the end of the log. So the
 * log is read early, but gives just what it would have given after the wait. RESOLVED waits meanwhile.
 *
 * While a scan runs beside the log, nothing becomes pending. A look only marks the tables that await a scan.
 */
#pragma once

#include "drivers/source/postgres/log/heartbeat.h"
#include "drivers/source/postgres/scan/scan.h"
#include "drivers/source/postgres/session/checkup.h"
#include "drivers/source/postgres/session/publisher.h"
#include "drivers/source/postgres/slot/snapshot_request.h"

struct pending {
    bool exists;
    struct live_catalog live;
    uint64_t position; /* it applies before the first transaction whose commit record starts here or later */
    bool has_snapshot; /* which the scan's connections hold */
    bool is_stale;     /* the catalog has changed again since */
    int64_t time;
};

struct catalog_watch {
    struct database *database;
    const struct source_start *start;
    struct relations *relations;
    struct heartbeat *heartbeat;

    struct stored_catalog stored;
    struct span_set chunks_done; /* of the scan that `stored` owes */
    struct publisher publisher;
    struct checkup checkup;
    struct pending pending;
    struct snapshot_request request; /* for what is pending */
    bool holds_resolved;             /* for a scan that `stored` does not owe yet */
    bool has_compared;               /* in this session, so it is known which tables await a scan */
    bool is_scanning;
    bool is_outdated;          /* a change to the catalog waits for that scan to end */
    bool has_begun;            /* the source has a stored state */
    bool is_after_gap;         /* until its first state */
    bool must_store;           /* `stored` has changed */
    bool must_read;            /* the live catalog, whatever its fingerprint says */
    bool owes_layouts;         /* a live catalog was adopted since the last state */
    bool has_news;             /* from the log, which no look or checkup has accounted for yet */
    uint64_t set_aside_digest; /* of the list that was last given */
    uint64_t fingerprint;
    int64_t next_look_ns;
};

/* `self` has its first four fields set, and is otherwise zero. `publication` is the DBA's, or NULL. */
void catalog_watch_init(struct catalog_watch *self, const char *publication, struct error *error);
void catalog_watch_free(struct catalog_watch *self);

/* Compares the two catalogs, keeps the publication in step, and leaves a difference pending. Returns whether
 * all that it saw is applied or pending. If not, an awaited look is soon followed by another. */
bool catalog_watch_look(struct catalog_watch *self, int64_t now_ns, bool is_awaited);
void catalog_watch_look_soon(struct catalog_watch *self);
/* The log has changed `stored`. */
void catalog_watch_note_news(struct catalog_watch *self);
/* Something else has. */
void catalog_watch_note_change(struct catalog_watch *self);

/* Makes the feed's slot, opens the scan in its snapshot, and leaves the catalog of that snapshot pending. */
bool catalog_watch_make_slot(struct catalog_watch *self, struct scan *scan);
/* When the log has reached what is pending; `position` is the end of the last transaction that was read.
 * False on failure, or if a snapshot is awaited, or if the log has to be read further first. */
bool catalog_watch_apply(struct catalog_watch *self, struct scan *scan, uint64_t position);
/* If all the chunks of its scan are done, it owes none any more. */
bool catalog_watch_finish_table(struct catalog_watch *self, struct table *table);
/* What is not done stays owed. */
void catalog_watch_end_scan(struct catalog_watch *self);
/* Puts `stored` into a state, as of that state's position. */
void catalog_watch_describe(struct catalog_watch *self, struct source_state *state);
