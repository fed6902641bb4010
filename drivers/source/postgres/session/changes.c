/* Turns the log's messages into events, and fits heartbeats and looks at the catalog in between. */
#include "drivers/source/postgres/session/session.h"

static enum source_event_kind refuse(struct session *self, const char *what)
{
    error_set(&self->source.error, ERROR_UNREADABLE,
              "PostgreSQL sent %s; to go on without that part of the log, " RESCAN_REMEDY, what);
    return EVENT_ERROR;
}

static void count_message(struct session *self)
{
    self->messages_taken++;
    replication_consume(&self->replication);
}

/* The message stays unread meanwhile, so that what it showed is stored before any row that relies on it. */
static enum source_event_kind store_news(struct session *self, const struct relation *relation,
                                         enum news news, struct source_event *event)
{
    if (news == NEWS_LAYOUT && self->start->settings.schema_change_policy == SCHEMA_CHANGE_STOP) {
        refuse_schema_change(relation->table, &self->source.error);
        return EVENT_ERROR;
    }
    self->has_witnessed = true;
    if (!self->pending.exists) {
        self->must_survey = true;
        self->next_look_ns = 0;
    }
    return session_give_state(self, false, 0, event);
}

static enum source_event_kind take_change(struct session *self, const struct pgoutput_message *message,
                                          struct source_event *event)
{
    const struct source_settings *settings = &self->start->settings;
    struct relation *relation = relations_find(&self->relations, message->relation);
    if (relation == NULL)
        return EVENT_ERROR;
    if (UNLIKELY(relations_observe_partition(&self->relations, relation)))
        return store_news(self, relation, NEWS_MEMBER, event);
    /* A table that is about to be emptied and scanned has no use for changes that it could not show rightly.
     */
    bool needs_old_row =
        message->kind != PGOUTPUT_INSERT && (settings->diff || relation->layout.key.count == 0);
    bool lacks_old_row =
        needs_old_row && (!relation->logs_whole_rows || message->old_row.length == 0 ||
                          relations_doubt_old_row(&self->relations, relation, message->old_row));
    bool is_taken = relation->table != NULL;
    if (UNLIKELY(is_taken && relation->table->membership == 0))
        is_taken = !lacks_old_row && !relations_cannot_identify(&self->relations, relation, message->old_row);
    if (is_taken) {
        enum news news = relations_observe(&self->relations, relation, message,
                                           settings->schema_change_policy != SCHEMA_CHANGE_STOP);
        if (UNLIKELY(news != NEWS_NONE))
            return store_news(self, relation, news, event);
    }
    /* A partitioned table that has no identity for a while can still be changed, by its partitions' own. */
    if (UNLIKELY(is_taken && lacks_old_row && !settings->diff)) {
        relation->table->membership = 0;
        return store_news(self, relation, NEWS_MEMBER, event);
    }
    if (UNLIKELY(is_taken && lacks_old_row)) {
        error_set(&self->source.error, ERROR_FATAL,
                  "the log has a change to table %s without its old row, from a time when its REPLICA "
                  "IDENTITY was not FULL; run without diff until that is past, or " RESCAN_REMEDY,
                  relation->table->sql_name);
        return EVENT_ERROR;
    }
    self->relations.described_last = 0;
    count_message(self);
    event->layout = &relation->layout;
    event->old_row = message->old_row;
    event->new_row = message->new_row;
    return is_taken ? EVENT_CHANGE : EVENT_PASS;
}

static enum source_event_kind take_truncate(struct session *self, const struct pgoutput_message *message,
                                            struct source_event *event)
{
    self->relations.described_last = 0;
    if (self->truncates_given == message->count) {
        self->truncates_given = 0;
        count_message(self);
        return EVENT_NONE;
    }
    struct relation *relation =
        relations_find(&self->relations, load_be32(message->list.data + 4 * self->truncates_given++));
    if (relation == NULL || relation->table == NULL)
        return relation == NULL ? EVENT_ERROR : EVENT_PASS;
    relation->table->truncated_in_log = true;
    event->layout = &relation->layout;
    return EVENT_TRUNCATE;
}

/* The stream starts again at the transaction that a batch left unfinished. */
static enum source_event_kind pass_repeat(struct session *self, const struct pgoutput_message *message)
{
    bool is_first = self->repeats_left == self->messages_taken;
    if (!is_first || message->kind != PGOUTPUT_MESSAGE || message->is_transactional) {
        if (is_first ? message->kind != PGOUTPUT_BEGIN || message->lsn != self->commit_position
                     : message->kind == PGOUTPUT_COMMIT)
            return refuse(self, "another transaction than before");
        self->repeats_left--;
    }
    self->relations.described_last = 0;
    replication_consume(&self->replication);
    return EVENT_NONE;
}

/* A batch begins at the slot, which is kept before the witness. */
static enum source_event_kind pass_over(struct session *self, const struct pgoutput_message *message)
{
    self->is_passing_over = message->kind != PGOUTPUT_COMMIT;
    self->relations.described_last = 0;
    if (message->kind == PGOUTPUT_RELATION)
        relations_describe(&self->relations, message, self->replication.message);
    replication_consume(&self->replication);
    return EVENT_NONE;
}

/* The message stays unread while what has to come before its transaction is stored. */
static enum source_event_kind take_begin(struct session *self, const struct pgoutput_message *message,
                                         struct source_event *event)
{
    if (UNLIKELY(message->lsn < self->position))
        return self->batch.state != BATCH_CLOSED ? pass_over(self, message)
                                                 : refuse(self, "a transaction that was already read");
    if (self->pending.exists && message->lsn >= self->pending.position) {
        enum source_event_kind kind = session_apply_pending(self, event);
        self->state.witness = witness_of(message);
        return kind;
    }
    if (UNLIKELY(session_set_ceiling(self, message)))
        return session_give_state(self, false, 0, event);
    replication_consume(&self->replication);
    self->in_transaction = true;
    self->commit_position = self->relations.commit_position = message->lsn;
    self->relations.xid = message->xid;
    self->messages_taken = 1;
    event->time = session_commit_time(self, message);
    event->witness = witness_of(message);
    return EVENT_BEGIN;
}

/* EVENT_NONE if the message gives no event. */
static enum source_event_kind take_message(struct session *self, struct source_event *event)
{
    struct slice bytes = self->replication.message;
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
        return take_begin(self, &message, event);

    self->messages_taken += !is_description;
    replication_consume(&self->replication);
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

static enum source_event_kind keep_house(struct session *self, int64_t now_ns, struct source_event *event)
{
    if (self->probe == PROBE_SENT && self->position > self->probe_position && !self->pending.exists) {
        self->probe = self->has_witnessed ? PROBE_ASKED : PROBE_NONE;
        if (self->probe == PROBE_NONE)
            return EVENT_PROBED;
        self->next_look_ns = 0;
    }
    if (now_ns >= self->next_look_ns && !self->must_store)
        session_look(self, now_ns);
    if (self->must_store)
        return session_give_state(self, false, 0, event);
    if (self->probe == PROBE_LOOKED && !self->pending.exists) {
        self->probe = PROBE_SENT;
        self->probe_position = session_heartbeat(self);
    }
    if (now_ns >= self->next_heartbeat_ns)
        session_heartbeat(self);
    return EVENT_NONE;
}

static bool read_message(struct session *self)
{
    if (self->batch.state != BATCH_CLOSED)
        return session_read_batch(self);
    if (LIKELY(replication_read(&self->replication)))
        return true;
    session_explain_read_failure(self, &self->replication);
    return false;
}

enum source_event_kind session_next_in_log(struct session *self, int64_t now_ns, struct source_event *event)
{
    enum source_event_kind kind = self->in_transaction ? EVENT_NONE : keep_house(self, now_ns, event);
    if (UNLIKELY(kind == EVENT_NONE && self->replication.connection == NULL &&
                 self->batch.state == BATCH_CLOSED))
        kind = session_open_log(self);
    while (kind == EVENT_NONE && !database_failed(&self->database) && read_message(self))
        kind = take_message(self, event);
    return kind;
}
