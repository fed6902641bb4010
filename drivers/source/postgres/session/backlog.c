/* Chooses how the log is read: in batches while a session starts far behind, and then as a stream for good.
 */
#include "drivers/source/postgres/session/session.h"

#define BACKLOG_MIN (16 * MIB)
/* Each batch decodes from the slot's restart point, which a long transaction holds back. */
#define REREAD_MAX (2 * BATCH_LOG_BYTES)

static bool start_stream(struct session *self, uint64_t position)
{
    bool started =
        replication_start(&self->replication, &self->database, self->request.publication, position);
    self->own_reader = self->replication.process;
    return started;
}

static bool wait_for_free_slot(struct session *self, struct slot_status *slot)
{
    return slot_wait_until_free(&self->database, self->own_reader, self->give_up_ns, slot);
}

/* By a moment's streaming: before May 2025, pg_replication_slot_advance could let VACUUM remove catalog rows
 * that the slot still needed. */
static bool move_slot(struct session *self, struct slot_status *slot)
{
    start_stream(self, self->position);
    replication_close(&self->replication);
    return wait_for_free_slot(self, slot) && slot->confirmed >= self->replication.confirmed;
}

/* After a failure it is not: a batch may have been the cause, and gives nothing until it is whole. */
static bool is_worth_a_batch(const struct session *self, const struct slot_status *slot)
{
    return self->start->failures == 0 && slot->log_end >= self->position + BACKLOG_MIN &&
           slot->restart + REREAD_MAX >= self->position;
}

static bool begin_batch(struct session *self, struct slot_status *slot)
{
    if (!is_worth_a_batch(self, slot))
        return false;
    if (!batch_connect(&self->batch, &self->database)) {
        char *text = text_format("a backlog is read faster if the role's temporary files have a limit; run: "
                                 "ALTER ROLE %s SET temp_file_limit = '1GB';",
                                 self->database.role);
        self->relay->notice(self->relay, false, text);
        free(text);
        return false;
    }
    if ((slot->confirmed < self->replication.confirmed && !move_slot(self, slot)) ||
        slot->confirmed > self->position)
        return false;
    batch_begin(&self->batch, self->request.publication, slot->confirmed, self->position);
    self->own_reader = self->batch.process;
    return true;
}

enum source_event_kind session_open_log(struct session *self)
{
    self->has_opened_log = true;
    /* The next batch starts where the slot is, and the slot may move only up to what is durable. */
    if (self->backlog == BACKLOG_UNCOMMITTED) {
        self->backlog = BACKLOG_POSSIBLE;
        return EVENT_BARRIER;
    }
    struct slot_status slot;
    if (!wait_for_free_slot(self, &slot) || self->backlog == BACKLOG_OVER || !begin_batch(self, &slot)) {
        self->backlog = BACKLOG_OVER;
        batch_close(&self->batch);
        start_stream(self, self->position);
    }
    return EVENT_NONE;
}

bool session_read_batch(struct session *self)
{
    struct batch_reader *batch = &self->batch;
    if (self->replication.message.length > 0 || (self->replication.message = batch_read(batch)).length > 0)
        return true;
    if (batch->state <= BATCH_FLOWING)
        return false;
    /* Where transactions are too long or too few for a batch to get far, the next would read the same again.
     */
    bool got_far = self->position >= batch->start + BATCH_LOG_BYTES / 2;
    self->backlog = batch->state == BATCH_WHOLE && got_far ? BACKLOG_UNCOMMITTED : BACKLOG_OVER;
    self->repeats_left = self->in_transaction ? self->messages_taken : 0;
    self->is_passing_over = false;
    batch_close(batch);
    return false;
}

/* A wait that was cut short counts as a failure, and may leave the connection in the middle of a query. */
static void recover_from_stop(struct session *self)
{
    database_close(&self->database);
    self->source.error.kind = ERROR_NONE;
    database_open(&self->database, self->url, self->start, &self->host, &self->source.error);
}

void session_close_log(struct session *self)
{
    batch_close(&self->batch);
    if (!self->has_opened_log)
        return;
    if (self->was_stopped)
        recover_from_stop(self);
    struct slot_status slot;
    uint64_t confirmed = self->replication.confirmed;
    if (self->replication.connection == NULL && wait_for_free_slot(self, &slot) && slot.confirmed < confirmed)
        start_stream(self, confirmed);
    replication_close(&self->replication);
}
