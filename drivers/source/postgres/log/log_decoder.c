#include "drivers/source/postgres/log/log_decoder.h"

#include "drivers/source/postgres/catalog/reconcile.h"
#include "drivers/source/postgres/log/salvage.h"
#include "drivers/source/postgres/log/unreadable.h"

void log_decoder_init(struct log_decoder *self, struct log_reader *log, struct stored_catalog *stored,
                      const struct source_start *start)
{
    *self = (struct log_decoder){
        .log = log,
        .stored = stored,
        .settings = &start->settings,
        .relations = {.database = log->database, .rules = {&stored->rules, log->database, false}},
        .times = {.database = log->database, .stored = stored, .newest_wall = start->newest_wall},
        .has_failed_before = start->failures > 0,
        .position = start->position};
}

void log_decoder_free(struct log_decoder *self)
{
    buffer_free(&self->narrowed[0]);
    buffer_free(&self->narrowed[1]);
    relations_free(&self->relations);
}

void log_decoder_start_at(struct log_decoder *self, uint64_t position)
{
    self->position = position;
    log_reader_confirm(self->log,
                       0); /* what was confirmed was of the old slot, and maybe of another server */
}

static enum source_event_kind stop(struct log_decoder *self, enum log_decoder_stop reason)
{
    self->stop = reason;
    return EVENT_STATE;
}

static enum source_event_kind refuse(struct log_decoder *self, const char *what)
{
    error_set(self->log->database->error, ERROR_UNREADABLE,
              "PostgreSQL sent %s; to go on without that part of the log, " RESCAN_REMEDY, what);
    return EVENT_ERROR;
}

static void count_message(struct log_decoder *self)
{
    self->messages_taken++;
    log_reader_consume(self->log);
}

/* The message stays unread meanwhile, so that what it showed is stored before any row that relies on it. */
static enum source_event_kind stop_for_news(struct log_decoder *self, const struct relation *relation,
                                            enum news news)
{
    if (news == NEWS_LAYOUT && self->settings->schema_change_policy == SCHEMA_CHANGE_STOP) {
        refuse_schema_change(relation->table, self->log->database->error);
        return EVENT_ERROR;
    }
    return stop(self, STOP_FOR_NEWS);
}

static enum source_event_kind stop_for_lacking_values(struct log_decoder *self,
                                                      const struct relation *relation)
{
    database_notice(
        self->log->database, true,
        "an update brought a row of table %s into its row filter, and the log lacks that row's large "
        "values, so the table gets a truncate and a scan; to avoid that, delete such a row and "
        "insert it again",
        relation->table->sql_name);
    relation->table->membership = 0;
    return stop_for_news(self, relation, NEWS_MEMBER);
}

static enum source_event_kind stop_for_rules(struct log_decoder *self)
{
    self->relations.rules.has_news = false;
    return stop(self, STOP_FOR_NEWS);
}

/* As it leaves the relay. */
static size_t tuple_size(struct log_decoder *self, const struct layout *layout, struct slice tuple)
{
    struct value *values = self->relations.values;
    size_t size = tuple.length;
    if (!layout_has_private_columns(layout) || !tuple_split(&tuple, values, layout->columns.count))
        return size;
    for (size_t index = 0; index < layout->columns.count; index++)
        size -= values[index].length;
    return size + row_concealed_size(layout, values);
}

static bool is_too_large(struct log_decoder *self, const struct layout *layout, struct slice tuple)
{
    uint64_t most = self->settings->max_row_bytes;
    return UNLIKELY(tuple.length > most) && tuple_size(self, layout, tuple) > most;
}

/* Returns whether that is news. */
static bool note_large_row(struct log_decoder *self, const struct relation *relation,
                           const struct pgoutput_message *message)
{
    struct table *table = relation->table;
    struct slice row =
        is_too_large(self, &relation->layout, message->new_row) ? message->new_row : message->old_row;
    size_t size = tuple_size(self, &relation->layout, row);
    bool is_news = table->membership != 0;
    table->membership = 0;
    if (tuple_split(&row, self->relations.values, relation->layout.columns.count))
        is_news |=
            troubles_add(&self->stored->troubles,
                         (struct trouble){.oid = table->oid,
                                          .finding = trouble_of_size(table->sql_name, &relation->layout,
                                                                     self->relations.values, size)});
    return is_news;
}

static enum source_event_kind take_change(struct log_decoder *self, struct pgoutput_message *message,
                                          struct source_event *event)
{
    const struct source_settings *settings = self->settings;
    if (UNLIKELY(self->relations.described_last != 0))
        relations_share_rules(&self->relations, message->relation);
    struct relation *relation = relations_find(&self->relations, message->relation);
    if (relation == NULL)
        return EVENT_ERROR;
    if (UNLIKELY(self->relations.rules.has_news))
        return stop_for_rules(self);
    size_t logged = relation->is_unwanted.count;
    if (UNLIKELY(logged != relation->layout.columns.count)) {
        const bool *is_unwanted = relation->is_unwanted.items;
        message->old_row = pgoutput_drop_columns(message->old_row, is_unwanted, logged, &self->narrowed[0]);
        message->new_row = pgoutput_drop_columns(message->new_row, is_unwanted, logged, &self->narrowed[1]);
    }
    if (UNLIKELY(relations_observe_partition(&self->relations, relation)))
        return stop_for_news(self, relation, NEWS_MEMBER);
    /* A table that is about to be emptied and scanned has no use for changes that it could not show rightly.
     */
    bool needs_old_row =
        message->kind != PGOUTPUT_INSERT && (settings->diff || relation->layout.key.count == 0);
    bool lacks_old_row =
        needs_old_row && (!relation->logs_whole_rows || message->old_row.length == 0 ||
                          relations_doubt_old_row(&self->relations, relation, message->old_row));
    bool is_taken = relation->table != NULL;
    if (UNLIKELY(is_taken && relation->table->membership == 0))
        is_taken = !lacks_old_row && !relation->is_withheld &&
                   !relations_cannot_identify(&self->relations, relation, message->old_row);
    if (is_taken) {
        enum news news = relations_observe(&self->relations, relation, message,
                                           settings->schema_change_policy != SCHEMA_CHANGE_STOP);
        if (UNLIKELY(news != NEWS_NONE))
            return stop_for_news(self, relation, news);
    }
    /* It had less than REPLICA IDENTITY FULL for a while, or one of its partitions had. */
    if (UNLIKELY(is_taken && lacks_old_row)) {
        relation->table->membership = 0;
        return stop_for_news(self, relation, NEWS_MEMBER);
    }
    if (UNLIKELY(relation->has_row_filter) && is_taken && relation->table->membership != 0 &&
        relations_lack_values(&self->relations, relation, message))
        return stop_for_lacking_values(self, relation);
    if ((is_too_large(self, &relation->layout, message->old_row) ||
         is_too_large(self, &relation->layout, message->new_row)) &&
        is_taken && stored_catalog_has_several(self->stored)) {
        if (note_large_row(self, relation, message))
            return stop_for_news(self, relation, NEWS_MEMBER);
        is_taken = false;
    }
    if (UNLIKELY(relation->has_row_filter) && is_taken && relation->table->membership != 0)
        relations_check_filter(&self->relations, relation, message);
    self->relations.described_last = 0;
    count_message(self);
    event->is_insert = message->kind == PGOUTPUT_INSERT;
    event->layout = &relation->layout;
    event->old_row = message->old_row;
    event->new_row = message->new_row;
    return is_taken ? EVENT_CHANGE : EVENT_PASS;
}

static enum source_event_kind take_truncate(struct log_decoder *self, const struct pgoutput_message *message,
                                            struct source_event *event)
{
    self->relations.described_last = 0;
    if (self->truncates_given == message->count) {
        self->truncates_given = 0;
        count_message(self);
        return EVENT_NONE;
    }
    struct relation *relation =
        relations_find(&self->relations, load_be32(message->list.data + 4 * self->truncates_given));
    if (relation != NULL && self->relations.rules.has_news)
        return stop_for_rules(self);
    self->truncates_given++;
    if (relation == NULL || relation->table == NULL || relation->is_withheld)
        return relation == NULL ? EVENT_ERROR : EVENT_PASS;
    relation->table->truncated_in_log = true;
    event->layout = &relation->layout;
    return EVENT_TRUNCATE;
}

/* The stream starts again at the transaction that a batch left unfinished. */
static enum source_event_kind pass_repeat(struct log_decoder *self, const struct pgoutput_message *message)
{
    bool is_first = self->repeats_left == self->messages_taken;
    if (!is_first || message->kind != PGOUTPUT_MESSAGE || message->is_transactional) {
        if (is_first ? message->kind != PGOUTPUT_BEGIN || message->lsn != self->relations.commit_position
                     : message->kind == PGOUTPUT_COMMIT)
            return refuse(self, "another transaction than before");
        self->repeats_left--;
    }
    self->relations.described_last = 0;
    log_reader_consume(self->log);
    return EVENT_NONE;
}

/* A batch begins at the slot, which is kept before the witness. */
static enum source_event_kind pass_over(struct log_decoder *self, const struct pgoutput_message *message)
{
    self->is_passing_over = message->kind != PGOUTPUT_COMMIT;
    self->relations.described_last = 0;
    if (message->kind == PGOUTPUT_RELATION)
        relations_describe(&self->relations, message, log_reader_message(self->log));
    log_reader_consume(self->log);
    return EVENT_NONE;
}

/* The message stays unread while what has to come before its transaction is stored. */
static enum source_event_kind take_begin(struct log_decoder *self, const struct pgoutput_message *message,
                                         uint64_t limit, struct source_event *event)
{
    if (UNLIKELY(message->lsn < self->position))
        return log_reader_is_in_batch(self->log) ? pass_over(self, message)
                                                 : refuse(self, "a transaction that was already read");
    event->witness = pgoutput_witness(message);
    if (UNLIKELY(message->lsn >= limit))
        return stop(self, STOP_AT_LIMIT);
    if (UNLIKELY(commit_times_set_ceiling(&self->times, message)))
        return stop(self, STOP_FOR_CEILING);
    log_reader_consume(self->log);
    self->in_transaction = true;
    self->relations.commit_position = message->lsn;
    self->relations.xid = message->xid;
    self->messages_taken = 1;
    event->time = commit_time_of(&self->times, message);
    return EVENT_BEGIN;
}

/* EVENT_NONE if the message gives no event. */
static enum source_event_kind take_message(struct log_decoder *self, uint64_t limit,
                                           struct source_event *event)
{
    struct slice bytes = log_reader_message(self->log);
    struct pgoutput_message message;
    if (!pgoutput_parse(bytes, &message))
        return refuse(self, "a malformed message");
    if (UNLIKELY(self->is_passing_over))
        return pass_over(self, &message);
    bool is_description = message.kind == PGOUTPUT_RELATION || message.kind == PGOUTPUT_TYPE;
    if (UNLIKELY(self->repeats_left > 0) && !is_description)
        return pass_repeat(self, &message);
    bool belongs_inside =
        message.kind != PGOUTPUT_BEGIN && (message.kind != PGOUTPUT_MESSAGE || message.is_transactional);
    if (belongs_inside != self->in_transaction)
        return refuse(self, "a message out of its place");
    if (message.kind == PGOUTPUT_INSERT || message.kind == PGOUTPUT_UPDATE || message.kind == PGOUTPUT_DELETE)
        return take_change(self, &message, event);
    if (message.kind == PGOUTPUT_TRUNCATE)
        return take_truncate(self, &message, event);
    if (message.kind == PGOUTPUT_BEGIN)
        return take_begin(self, &message, limit, event);
    if (UNLIKELY(self->relations.filtered.count > 0) && message.kind == PGOUTPUT_COMMIT) {
        bool has_news = relations_finish_filter_checks(&self->relations);
        if (database_failed(self->log->database))
            return EVENT_ERROR;
        if (has_news)
            return stop(self, STOP_FOR_NEWS);
    }

    self->messages_taken += !is_description;
    log_reader_consume(self->log);
    switch (message.kind) {
    case PGOUTPUT_COMMIT:
        self->in_transaction = false;
        event->position = self->position = message.lsn;
        return EVENT_COMMIT;
    case PGOUTPUT_RELATION:
        relations_describe(&self->relations, &message, bytes);
        return EVENT_NONE;
    case PGOUTPUT_MESSAGE:
        /* Anyone can write one, so it counts for its place in the log and its contents are not read. */
        return message.is_transactional ? EVENT_PASS : EVENT_NONE;
    default:
        return EVENT_NONE;
    }
}

static bool read_message(struct log_decoder *self)
{
    enum log_read read = log_reader_read(self->log, self->position);
    if (UNLIKELY(read == LOG_BATCH_ENDED)) {
        self->repeats_left = self->in_transaction ? self->messages_taken : 0;
        self->is_passing_over = false;
    } else if (UNLIKELY(read == LOG_FAILED)) {
        explain_read_failure(self->log->database, &self->relations, self->stored,
                             self->log->replication.complaint);
        if (self->log->database->error->kind == ERROR_UNREADABLE && self->in_transaction &&
            self->has_failed_before)
            self->salvaged_end =
                salvage_transaction(self->log, &self->relations, self->stored, self->messages_taken);
    }
    return read == LOG_MESSAGE;
}

/* A standby's log may have no heartbeat to stop at, but the server says how far it has decoded. */
static enum source_event_kind pass_quiet_stretch(struct log_decoder *self, uint64_t limit,
                                                 struct source_event *event)
{
    struct log_reader *log = self->log;
    struct replay_point *due = &log->replay.due;
    if (due->position < self->position)
        *due = (struct replay_point){0};
    bool has_limit = limit != UINT64_MAX;
    uint64_t goal = has_limit ? limit : due->position;
    if (goal == 0 || GREATER(self->position, log->replication.server_position) < goal)
        return EVENT_NONE;
    if (goal > self->position) {
        self->quiet = replay_witness(&log->replay, log->database, goal);
        self->position = goal;
    }
    event->witness = self->quiet;
    event->time = due->time;
    due->position = has_limit ? due->position : 0;
    return database_failed(log->database) ? EVENT_ERROR
                                          : stop(self, has_limit ? STOP_AT_LIMIT : STOP_FOR_TICK);
}

static enum source_event_kind end_salvaged(struct log_decoder *self, struct source_event *event)
{
    event->position = self->position = self->salvaged_end;
    self->salvaged_end = self->repeats_left = self->relations.described_last = 0;
    self->in_transaction = false;
    return EVENT_COMMIT;
}

enum source_event_kind log_decoder_next(struct log_decoder *self, uint64_t limit, struct source_event *event)
{
    if (UNLIKELY(self->salvaged_end != 0))
        return end_salvaged(self, event);
    enum source_event_kind kind =
        log_reader_open(self->log, self->position, self->in_transaction) ? EVENT_NONE : EVENT_BARRIER;
    while (kind == EVENT_NONE && !database_failed(self->log->database) && read_message(self))
        kind = take_message(self, limit, event);
    if (UNLIKELY(self->salvaged_end != 0))
        return stop(self, STOP_FOR_NEWS);
    if (UNLIKELY(kind == EVENT_NONE && self->log->database->is_standby) && !self->in_transaction &&
        self->log->replication.connection != NULL && !database_failed(self->log->database))
        return pass_quiet_stretch(self, limit, event);
    return kind;
}
