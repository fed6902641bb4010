/* Sends a spool's committed files to a destination, in name order, and deletes each once that is recorded.
 * It works in steps, which a runner makes apart from the control core, so a slow sink stops only the emptying
 * of the spool.
 *
 * Invariants:
 *   1. Nothing is sent unless the spool has passed its audit.
 *   2. A file is in the sink, then in the durable record, and only then deleted.
 *   3. Until it is told to finish, it sends only files that it was told of or found by a recount.
 *   4. With a keeper, it sends only what that has saved, or has saved the reach of. */
#pragma once

#include "control/commit/commit_summary.h"
#include "control/handover/takeover.h"
#include "control/sinks/delivery_settings.h"

/* Checks the settings and the spool. It changes nothing, and does not reach for the sink. */
struct delivery *delivery_open(struct delivery_settings settings, struct error *error);
/* For a sink whose kind has a store or has its head apart, with the same spool, label and runner. */
struct keeper *delivery_open_keeper(struct delivery_settings settings, const char *writer_name,
                                    int64_t commit_interval_ns, struct error *error);
/* One without a destination, whose steps are the takeover's. It is ready once that has met its feed, and ends
 * with it. Borrows the takeover. */
struct delivery *delivery_start_takeover(struct delivery_settings settings, struct takeover *takeover);
/* Stops it, and waits for that. */
void delivery_close(struct delivery *self);

/* If it cannot, it ends with an error. */
void delivery_start(struct delivery *self, uint64_t feed_id);
/* The topics of the feed's tables, which get resolved messages before they have rows. Takes them over. */
void delivery_expect_topics(struct delivery *self, struct text_list topics);
/* Writes its record again if that was removed. */
void delivery_keep_record(struct delivery *self);
/* These files have been published into the spool. */
void delivery_add_commit(struct delivery *self, const struct commit_summary *summary);
/* Lists the spool, for files that a recovery has published. */
void delivery_recount(struct delivery *self);
/* No more files will come, so it ends when the spool is empty. */
void delivery_finish(struct delivery *self);
/* It ends soon, whatever is left. */
void delivery_stop(struct delivery *self);

/* The feed may start: it has run before, or the sink has been reached and found fit. */
bool delivery_is_ready(const struct delivery *self);
/* The sink has been reached and found fit, at least once. */
bool delivery_has_connected(const struct delivery *self);
bool delivery_has_ended(const struct delivery *self);
/* Since delivery_finish, nothing has moved for longer than a stop should wait. */
bool delivery_is_stalled(struct delivery *self, int64_t now_ns);
/* Returns the weight of what is spooled. It does not touch the disk. The status keeps its tables until there
 * are newer ones, and the caller frees the last. */
uint64_t delivery_read_status(struct delivery *self, struct delivery_status *status);
/* Replaces it, if the sink's tables have become more complete since the last call. */
void delivery_read_completeness(struct delivery *self, struct completeness *complete);

/* For runners. When the next step is due, on the steady clock: 0 for at once, or NEVER. */
int64_t delivery_due(struct delivery *self);
/* One round: audits the spool, connects if need be, and sends what is there. After a failure it is not due
 * for a while. It blocks for as long as the disk and the destination do. */
void delivery_step(struct delivery *self);
/* Blocks until a step is due. */
void delivery_wait(struct delivery *self);
