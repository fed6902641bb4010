/* How the cores' reports and the relay's states move one source's part of the checkpoint.
 *
 * Invariants:
 *   1. Routes change only at a barrier, when no core has anything of the source in hand. So each report's
 *      progress belongs to exactly the spans that its core owns when it is accepted.
 *   2. The source's mark is the least of its streams' marks, and its witness the newest of theirs.
 *   3. A tick lies above all that the source has stamped, and above all that readers were promised. */
#pragma once

#include "control/commit/ledger.h"
#include "frontier/placement/placement.h"

/* Where a commit leaves the source. */
struct milestone {
    uint64_t release_position;
    int64_t wall; /* its high-water's, or 0 */
};

struct source_progress {
    struct ledger *ledger;
    uint32_t source;
    VECTOR(struct stream_progress) streams; /* the last that each core reported */
    struct milestone committing;
    struct milestone durable;
    uint64_t kept_position;      /* the release position of the newest commit that the sink keeps */
    int64_t published_from_wall; /* where the last commit took it from; 0 if that did not move it */
    uint64_t chunks_total;
    uint64_t chunks_left;
    struct scan_outline outline;
};

void progress_init(struct source_progress *self, struct ledger *ledger, uint32_t source);
void progress_free(struct source_progress *self);

static inline struct source_checkpoint *progress_checkpoint(const struct source_progress *self)
{
    return &self->ledger->checkpoint.sources.items[self->source];
}

/* All of the source is committed up to here. Its wall is NEVER before the source has begun. */
struct timestamp progress_high_water(const struct source_progress *self);

/* After a gap nothing of the old log is of use, and no RESOLVED may pass until the scan is whole. */
void progress_leave_log_behind(struct source_progress *self);
void progress_open_streams(struct source_progress *self, uint32_t cores);
bool progress_streams_are_closed(const struct source_progress *self);
bool progress_streams_have_reached(const struct source_progress *self, uint32_t barrier);

/* A report is applied only if all of it continues the checkpoint. */
bool progress_continues(const struct source_progress *self, uint32_t core,
                        const struct stream_progress *stream);
/* Widens the bounds to hold the rows that this part of a report covers. */
void progress_widen_bounds(const struct source_progress *self, uint32_t core,
                           const struct stream_progress *stream, struct time_bounds *bounds);
void progress_apply_stream(struct source_progress *self, uint32_t core, const struct stream_progress *stream,
                           const struct placement *routes);
void progress_widen_reach(struct source_progress *self, const struct stream_progress *stream);
/* False if no such chunk is owed. */
bool progress_apply_chunk(struct source_progress *self, uint64_t chunk);

/* These are for when every stream is at a barrier. */
void progress_apply_tick(struct source_progress *self, const struct source_state *state);
/* Takes the catalog, the tables and the outline out of the state. */
void progress_apply_state(struct source_progress *self, struct source_state *state);

void progress_on_commit_begun(struct source_progress *self);
void progress_on_commit_done(struct source_progress *self);
