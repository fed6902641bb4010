#include "drivers/source/postgres/log/log_reader.h"

#include "drivers/source/postgres/log/history.h"
#include "drivers/source/postgres/log/pgoutput.h"
#include "drivers/source/postgres/log/transcoding.h"
#include "drivers/source/postgres/slot/slot.h"
#include "drivers/system/clock.h"

#define BACKLOG_MIN (16 * MIB)
/* Each batch decodes from the slot's restart point, which a long transaction holds back. */
#define REREAD_MAX (2 * BATCH_LOG_BYTES)

void log_reader_init(struct log_reader *self, struct database *database, const char *publication,
                     const struct source_start *start)
{
    /* A batch may have been the cause of a failure, and gives nothing until it is whole. */
    *self = (struct log_reader){.database = database,
                                .publication = publication,
                                .replication.confirmed = history_releasable(start),
                                .backlog = start->failures == 0 ? BACKLOG_POSSIBLE : BACKLOG_OVER};
}

static void start_stream(struct log_reader *self, uint64_t position)
{
    replication_start(&self->replication, self->database, self->publication, position);
    self->own_reader = self->replication.process;
}

static bool wait_for_free_slot(struct log_reader *self, int64_t give_up_ns, struct slot_status *slot)
{
    return slot_wait_until_free(self->database, self->own_reader, give_up_ns, slot);
}

/* By a moment's streaming: before May 2025, pg_replication_slot_advance could let VACUUM remove catalog rows
 * that the slot still needed. */
static bool move_slot(struct log_reader *self, uint64_t position, struct slot_status *slot)
{
    start_stream(self, position);
    replication_close(&self->replication);
    return wait_for_free_slot(self, NEVER, slot) && slot->confirmed >= self->replication.confirmed;
}

static bool begin_batch(struct log_reader *self, uint64_t position, struct slot_status *slot)
{
    if (slot->log_end < position + BACKLOG_MIN || slot->restart + REREAD_MAX < position)
        return false;
    if (!batch_connect(&self->batch, self->database)) {
        database_notice(self->database, false,
                        "a backlog is read faster if the role's temporary files have a limit; run: "
                        "ALTER ROLE %s SET temp_file_limit = '1GB';",
                        self->database->role);
        return false;
    }
    if ((slot->confirmed < self->replication.confirmed && !move_slot(self, position, slot)) ||
        slot->confirmed > position)
        return false;
    batch_begin(&self->batch, self->publication, slot->confirmed, position);
    self->own_reader = self->batch.process;
    return true;
}

bool log_reader_open(struct log_reader *self, uint64_t position)
{
    if (LIKELY(self->replication.connection != NULL || log_reader_is_in_batch(self)))
        return true;
    self->has_opened = true;
    self->transcodes = transcoder_encoding(self->database) != NULL;
    /* The next batch starts where the slot is, and the slot may move only up to what is durable. */
    if (self->backlog == BACKLOG_UNCOMMITTED) {
        self->backlog = BACKLOG_POSSIBLE;
        return false;
    }
    struct slot_status slot;
    if (!wait_for_free_slot(self, NEVER, &slot) || self->backlog == BACKLOG_OVER ||
        !begin_batch(self, position, &slot)) {
        self->backlog = BACKLOG_OVER;
        batch_close(&self->batch);
        start_stream(self, position);
    }
    return true;
}

static enum log_read read_batch(struct log_reader *self, uint64_t position)
{
    struct batch_reader *batch = &self->batch;
    if (self->replication.message.length > 0 || (self->replication.message = batch_read(batch)).length > 0)
        return LOG_MESSAGE;
    if (batch->state <= BATCH_FLOWING)
        return LOG_NOTHING;
    /* Where transactions are too long or too few for a batch to get far, the next would read the same. */
    bool got_far = position >= batch->start + BATCH_LOG_BYTES / 2;
    self->backlog = batch->state == BATCH_WHOLE && got_far ? BACKLOG_UNCOMMITTED : BACKLOG_OVER;
    batch_close(batch);
    return LOG_BATCH_ENDED;
}

static enum log_read read_next(struct log_reader *self, uint64_t position)
{
    if (log_reader_is_in_batch(self))
        return read_batch(self, position);
    if (LIKELY(replication_read(&self->replication)))
        return LOG_MESSAGE;
    return database_failed(self->database) ? LOG_FAILED : LOG_NOTHING;
}

static bool must_hold(struct log_reader *self)
{
    struct slice bytes = log_reader_message(self);
    struct pgoutput_message begin;
    return bytes.data[0] == PGOUTPUT_BEGIN && !self->database->is_standby && pgoutput_parse(bytes, &begin) &&
           !quorum_has(&self->quorum, self->database, begin.lsn);
}

enum log_read log_reader_read(struct log_reader *self, uint64_t position)
{
    bool needs_transcoding = UNLIKELY(self->transcodes) && self->replication.message.length == 0;
    enum log_read read = read_next(self, position);
    if (needs_transcoding && read == LOG_MESSAGE)
        self->replication.message =
            transcode_message(&self->transcoder, self->database, self->replication.message);
    self->is_held =
        UNLIKELY(self->database->has_synchronous_standbys) && read == LOG_MESSAGE && must_hold(self);
    return self->is_held ? LOG_NOTHING : read;
}

void log_reader_confirm(struct log_reader *self, uint64_t position)
{
    replication_confirm(&self->replication, position);
}

void log_reader_tend(struct log_reader *self, int64_t now_ns)
{
    replication_keep_alive(&self->replication, now_ns);
    batch_tend(&self->batch, now_ns);
}

int64_t log_reader_prepare_sleep(const struct log_reader *self, struct wait_set *set)
{
    if (self->is_held)
        return self->quorum.next_look_ns - clock_steady_ns();
    return log_reader_is_in_batch(self) ? batch_prepare_sleep(&self->batch, set)
                                        : replication_prepare_sleep(&self->replication, set);
}

void log_reader_close(struct log_reader *self, const struct source_start *start, bool was_stopped,
                      int64_t give_up_ns)
{
    batch_close(&self->batch);
    replay_close(&self->replay);
    transcoder_free(&self->transcoder);
    if (!self->has_opened)
        return;
    if (was_stopped)
        database_reopen(self->database, start);
    struct slot_status slot;
    uint64_t confirmed = self->replication.confirmed;
    if (self->replication.connection == NULL && wait_for_free_slot(self, give_up_ns, &slot) &&
        slot.confirmed < confirmed)
        start_stream(self, confirmed);
    replication_close(&self->replication);
}
