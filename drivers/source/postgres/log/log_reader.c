#include "drivers/source/postgres/log/log_reader.h"

#include "drivers/source/postgres/log/history.h"
#include "drivers/source/postgres/log/pgoutput.h"
#include "drivers/source/postgres/log/transcoding.h"
#include "drivers/source/postgres/slot/slot.h"
#include "drivers/system/clock.h"

#define BACKLOG_MIN (16 * MIB)
/* Each batch decodes from the slot's restart point, which a long transaction holds back. */
#define REREAD_MAX (2 * BATCH_LOG_BYTES)
#define LAG_MIN (2 * BACKLOG_MIN) /* for which a stream is given up */
#define LAG_LOOK_MESSAGES 2048
#define LAG_LOOK_INTERVAL_NS SECOND
/* A batch saves on messages. A log that is mostly of other tables takes as long either way. */
#define LOG_BYTES_PER_MESSAGE_MAX (16 * KIB)
#define REST_NS (10 * SECOND)
#define REST_DOUBLINGS_MAX 6

static void rest(struct log_reader *self)
{
    self->rest_end_ns = clock_steady_ns() + (REST_NS << LESSER(self->setbacks, REST_DOUBLINGS_MAX));
}

void log_reader_init(struct log_reader *self, struct database *database, const char *publication,
                     const struct source_start *start)
{
    /* A batch may have been the cause of a failure, and gives nothing until it is whole. */
    *self = (struct log_reader){.database = database,
                                .publication = publication,
                                .replication.confirmed = history_releasable(start),
                                .backlog = start->failures == 0 ? BACKLOG_POSSIBLE : BACKLOG_OVER,
                                .setbacks = start->failures};
    if (start->failures > 0)
        rest(self);
}

static void start_stream(struct log_reader *self, uint64_t position)
{
    replication_start(&self->replication, self->database, self->publication, position);
    self->own_reader = self->replication.process;
    self->stretch = (struct stream_stretch){.start = position};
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
        self->rest_end_ns = NEVER;
        return false;
    }
    rest(self);
    if ((slot->confirmed < self->replication.confirmed && !move_slot(self, position, slot)) ||
        slot->confirmed > position)
        return false;
    batch_begin(&self->batch, self->publication, slot->confirmed, position);
    self->own_reader = self->batch.process;
    return true;
}

/* The batch, and the stream after it, both read again from the slot's restart point. That has to pay. */
static bool has_fallen_behind(struct log_reader *self, uint64_t position)
{
    struct stream_stretch stretch = self->stretch;
    self->stretch = (struct stream_stretch){.start = position};
    int64_t now_ns = clock_steady_ns();
    if (now_ns < self->rest_end_ns || position - stretch.start > stretch.messages * LOG_BYTES_PER_MESSAGE_MAX)
        return false;
    self->rest_end_ns = now_ns + LAG_LOOK_INTERVAL_NS;
    struct slot_status slot;
    if (!slot_read(self->database, &slot) || slot.restart > position)
        return false;
    uint64_t reread = position - slot.restart;
    return reread <= REREAD_MAX && slot.log_end >= position + LAG_MIN + reread / 2;
}

bool log_reader_open(struct log_reader *self, uint64_t position, bool in_transaction)
{
    if (log_reader_is_in_batch(self))
        return true;
    if (LIKELY(self->replication.connection != NULL && self->backlog == BACKLOG_OVER)) {
        if (LIKELY(in_transaction || self->stretch.messages < LAG_LOOK_MESSAGES) ||
            !has_fallen_behind(self, position))
            return true;
        self->backlog = BACKLOG_UNCOMMITTED;
    }
    self->has_opened = true;
    self->transcodes = transcoder_encoding(self->database) != NULL;
    /* The next batch starts where the slot is, and the slot may move only up to what is durable. */
    if (self->backlog == BACKLOG_UNCOMMITTED) {
        self->backlog = BACKLOG_POSSIBLE;
        return false;
    }
    INVARIANT(!in_transaction || self->backlog == BACKLOG_OVER); /* 1 */
    replication_close(&self->replication);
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
    self->setbacks = batch->state == BATCH_WHOLE ? 0 : self->setbacks + 1;
    rest(self);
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
