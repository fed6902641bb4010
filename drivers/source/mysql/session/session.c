/* A session is in one of these states:
 *
 *   UNOPENED     Nothing is connected.
 *   BETWEEN      It is between two transactions. Here it ticks, compares the catalog, and starts rounds.
 *   IN_LOG       It gives a transaction.
 *   COMMITTING   It has given the state that the transaction changed, and owes its commit.
 *   TRUNCATING   It gives the truncates of a new round's tables, or of those that were dropped.
 *   SLICING      It gives a slice of a round's chunks, and the log waits.
 *   ENDED        An export is complete.
 *
 *   UNOPENED   -> BETWEEN, TRUNCATING, ENDED
 *   BETWEEN    -> IN_LOG, TRUNCATING, SLICING, ENDED
 *   IN_LOG     -> BETWEEN, COMMITTING
 *   the others -> BETWEEN
 *
 * After an error only close() follows.
 *
 * Invariants:
 *   1. The clock ticks only between transactions, and never while what the sink has in part is replayed.
 *   2. A transaction's commit follows the state that stores its effects on the catalog.
 *   3. No RESOLVED passes until the log has been read beyond a scan's last row, since DDL can change what an
 *      open snapshot shows. */
#include "drivers/source/mysql/session/session.h"

#include "drivers/source/mysql/changes/changes.h"
#include "drivers/source/mysql/session/opening.h"
#include "drivers/source/mysql/session/pace.h"
#include "drivers/source/mysql/session/truncates.h"
#include "drivers/system/clock.h"

#define ROUND_INTERVAL_NS (20 * MILLISECOND)

enum mysql_session_state {
    SESSION_UNOPENED,
    SESSION_BETWEEN,
    SESSION_IN_LOG,
    SESSION_COMMITTING,
    SESSION_TRUNCATING,
    SESSION_SLICING,
    SESSION_ENDED,
};

struct mysql_session {
    struct source source;
    enum mysql_session_state state;
    const char *url;
    const struct source_start *start;
    struct source_host *host;
    struct mysql_context context;
    struct mysql_catalog *catalog; /* the context's */
    struct transactions *log;      /* likewise */
    struct changes changes;
    struct table_watch watch;
    struct pace pace;
    struct round round;

    struct source_state given; /* the last EVENT_STATE's */
    struct buffer token;
    int64_t stamp;      /* of the open transaction */
    bool is_incomplete; /* as the last state said */
    bool may_owe_round; /* since the last state */
    int64_t next_round_ns;
    bool awaits_aftermath; /* 3 */
    struct gtid_set aftermath;
    bool has_slice_time;    /* nothing but chunks has followed the last tick */
    bool has_put_off_probe; /* until all tables are complete */
    bool owes_probed;
    struct truncates truncates;
};

static bool has_failed(const struct mysql_session *self)
{
    return self->source.error.kind != ERROR_NONE;
}

static bool is_export(const struct mysql_session *self)
{
    return self->start->settings.initial_scan == INITIAL_SCAN_ONLY;
}

static enum source_event_kind start_state(struct mysql_session *self, struct source_event *event)
{
    source_state_free(&self->given);
    self->given.scanning = self->is_incomplete;
    event->state = &self->given;
    return EVENT_STATE;
}

static void add_catalog(struct mysql_session *self, bool with_layouts)
{
    mysql_catalog_describe(self->catalog, with_layouts, &self->given);
    self->given.scanning = self->is_incomplete = mysql_catalog_is_incomplete(self->catalog) ||
                                                 self->round.state >= ROUND_OPENING || self->awaits_aftermath;
    self->given.chunks_owed = round_chunks_owed(&self->round);
    self->may_owe_round = true;
    if (!self->is_incomplete)
        VECTOR_EACH (table, self->catalog->tables)
            (*table)->rescans = 0;
}

static enum source_event_kind give_catalog(struct mysql_session *self, struct source_event *event)
{
    start_state(self, event);
    add_catalog(self, false);
    return EVENT_STATE;
}

static enum source_event_kind give_tick(struct mysql_session *self, int64_t time, struct source_event *event)
{
    struct log_place *place = &self->log->place;
    INVARIANT(self->state != SESSION_IN_LOG && !transactions_are_replayed(self->log)); /* 1 */
    start_state(self, event);
    pace_raise_ceiling(&self->pace);
    place->server = self->context.client.identity;
    self->changes.replays_other_server = self->log->place_has_news = false;
    self->has_slice_time = true;
    self->given.ticks = true;
    self->given.time = time;
    self->given.position = place->position;
    log_place_store(place, &self->given.token);
    return EVENT_STATE;
}

static enum source_event_kind give_catalog_and_tick(struct mysql_session *self, int64_t time,
                                                    struct source_event *event)
{
    give_tick(self, time, event);
    add_catalog(self, true);
    return EVENT_STATE;
}

static enum source_event_kind begin_truncates(struct mysql_session *self, enum source_event_kind kind)
{
    self->state = SESSION_TRUNCATING;
    self->truncates = (struct truncates){0};
    return kind;
}

static enum source_event_kind begin_round(struct mysql_session *self, int64_t time,
                                          struct source_event *event)
{
    if (!round_begin(&self->round, time != 0))
        return EVENT_ERROR;
    return begin_truncates(self, give_catalog_and_tick(self, time, event));
}

static enum source_event_kind begin_history(struct mysql_session *self, struct source_event *event)
{
    struct witness witness = {0};
    int64_t now = pace_await_present(&self->pace);
    if (has_failed(self) || !history_begin(&self->watch, &self->round, now, &witness))
        return EVENT_ERROR;
    self->state = SESSION_BETWEEN;
    enum source_event_kind kind = self->round.state == ROUND_AWAITED
                                      ? begin_round(self, now, event)
                                      : give_catalog_and_tick(self, now, event);
    self->given.witness = witness;
    return kind;
}

static enum source_event_kind resume_history(struct mysql_session *self, struct source_event *event)
{
    const struct sql_client *client = &self->context.client;
    if (!history_resume(&self->watch))
        return EVENT_ERROR;
    self->changes.replays_other_server = !client->is_mariadb && self->log->place.server != client->identity;
    self->state = SESSION_BETWEEN;
    return give_catalog(self, event);
}

static enum source_event_kind end_export(struct mysql_session *self)
{
    self->state = SESSION_ENDED;
    return EVENT_END;
}

static enum source_event_kind open_session(struct mysql_session *self, struct source_event *event)
{
    struct mysql_context *context = &self->context;
    const struct source_start *start = self->start;
    if (!mysql_context_load(context, self->url, start, self->host, &self->source.error))
        return EVENT_ERROR;
    bool continues = mysql_context_has_history(context);
    if (continues && is_export(self) && !start->owes_scan &&
        !source_settings_ask_for_rescan(&start->settings))
        return export_confirm_rules(context) ? end_export(self) : EVENT_ERROR;
    if (!mysql_context_connect(context, continues) || !pace_start(&self->pace, self->log, &start->settings))
        return EVENT_ERROR;
    self->changes = (struct changes){self->log, self->catalog, context->charsets, .server = &context->server};
    self->round = (struct round){
        self->catalog, self->log, &context->client, context->charsets,
        .next_chunk = start->chunks.count > 0 ? start->chunks.items[start->chunks.count - 1].end : 1};
    return continues ? resume_history(self, event) : begin_history(self, event);
}

/* The state that follows them is their barrier. */
static enum source_event_kind next_truncate(struct mysql_session *self, struct source_event *event)
{
    enum source_event_kind kind = truncates_next(&self->truncates, self->catalog, event);
    if (kind != EVENT_END)
        return kind;
    self->state = SESSION_BETWEEN;
    return truncates_settle(self->catalog) ? give_catalog_and_tick(self, 0, event) : EVENT_NONE;
}

static enum source_event_kind end_slice(struct mysql_session *self, int64_t now_ns,
                                        struct source_event *event)
{
    self->state = SESSION_BETWEEN;
    if (!round_end_slice(&self->round, now_ns))
        return give_catalog(self, event);
    bool was_whole_export = self->round.is_whole_export;
    round_close(&self->round);
    self->next_round_ns = now_ns + ROUND_INTERVAL_NS;
    if (was_whole_export && mysql_catalog_is_incomplete(self->catalog))
        export_restart_keyless_tables(self->catalog);
    if (!is_export(self) && self->start->settings.end_time == NEVER) {
        server_read_executed(&self->context.client, &self->aftermath);
        self->awaits_aftermath = !gtid_set_reach(&self->aftermath, &self->log->place.executed);
    }
    give_tick(self, 0, event);
    add_catalog(self, false);
    return EVENT_STATE;
}

static enum source_event_kind next_in_slice(struct mysql_session *self, int64_t now_ns,
                                            struct source_event *event)
{
    enum source_event_kind kind = sliced_scan_next(self->round.slices, now_ns, event);
    if (UNLIKELY(kind == EVENT_NONE))
        pace_tend(&self->pace);
    return LIKELY(kind != EVENT_END) ? kind : end_slice(self, now_ns, event);
}

static enum source_event_kind tend_round(struct mysql_session *self, int64_t now_ns, bool log_is_idle,
                                         struct source_event *event)
{
    struct round *round = &self->round;
    if (round->state == ROUND_NONE && self->may_owe_round && self->watch.has_compared &&
        now_ns >= self->next_round_ns) {
        self->may_owe_round = false;
        if (round_is_owed(self->catalog) && !round_take_snapshot(round))
            return EVENT_ERROR;
    }
    if (round->state == ROUND_AWAITED)
        return round_may_begin(round, log_is_idle ? NULL : &self->log->head.gtid)
                   ? begin_round(self, 0, event)
                   : EVENT_NONE;
    if (round->state == ROUND_NONE || !round_tend(round, now_ns, log_is_idle))
        return EVENT_NONE;
    if (round->is_crowded)
        return end_slice(self, now_ns, event);
    self->state = SESSION_SLICING;
    return self->has_slice_time ? next_in_slice(self, now_ns, event) : give_tick(self, 0, event);
}

static enum source_event_kind tend_clock(struct mysql_session *self, bool log_is_idle,
                                         struct source_event *event)
{
    struct pace *pace = &self->pace;
    bool is_settled = !self->is_incomplete && self->watch.has_compared && !self->catalog->wants_comparison;
    if (UNLIKELY(self->has_put_off_probe) && is_settled) {
        self->has_put_off_probe = false;
        pace_probe(pace);
    }
    if (!pace_has_moment(pace, log_is_idle))
        return EVENT_NONE;
    self->has_put_off_probe |= !is_settled && pace_answers_probe(pace);
    self->owes_probed = is_settled && pace_answers_probe(pace);
    int64_t time = pace_spend_moment(pace);
    if (self->owes_probed)
        pace->probe_ns = 0;
    if (self->is_incomplete && time >= self->start->settings.end_time)
        return EVENT_NONE;
    return time != 0 || self->owes_probed ? give_tick(self, time, event) : EVENT_NONE;
}

/* EVENT_NONE if the log comes next. */
static enum source_event_kind do_chores(struct mysql_session *self, int64_t now_ns, bool log_is_idle,
                                        struct source_event *event)
{
    if (UNLIKELY(self->owes_probed)) {
        self->owes_probed = false;
        return EVENT_PROBED;
    }
    if (UNLIKELY(self->catalog->has_departures))
        return begin_truncates(self, give_tick(self, 0, event));
    if (table_watch_tend(&self->watch, now_ns))
        return give_catalog_and_tick(self, 0, event);
    if (UNLIKELY(self->awaits_aftermath) && gtid_set_reach(&self->aftermath, &self->log->place.executed)) {
        self->awaits_aftermath = false;
        give_tick(self, 0, event);
        add_catalog(self, false);
        return EVENT_STATE;
    }
    enum source_event_kind kind =
        UNLIKELY(self->is_incomplete || self->round.state != ROUND_NONE) && !has_failed(self)
            ? tend_round(self, now_ns, log_is_idle, event)
            : EVENT_NONE;
    return kind != EVENT_NONE || self->state != SESSION_BETWEEN ? kind : tend_clock(self, log_is_idle, event);
}

static enum source_event_kind begin_transaction(struct mysql_session *self, struct source_event *event)
{
    struct transactions *log = self->log;
    if (!transactions_are_replayed(log)) {
        if (UNLIKELY(!log_place_expects(&log->place, &log->head.gtid))) {
            transactions_plan(log);
            return give_tick(self, 0, event);
        }
        if (pace_needs_ceiling(&self->pace))
            return give_tick(self, 0, event);
    }
    self->stamp = pace_stamp(&self->pace);
    /* Its DDL may not open a hole, though it has no change by which the relay would end the feed. */
    if (UNLIKELY(self->stamp >= self->start->settings.end_time) && !transactions_are_replayed(log))
        return give_tick(self, self->stamp, event);
    transactions_begin(log);
    self->changes.comparison = self->watch.is_pending ? &self->watch.comparison : NULL;
    self->state = SESSION_IN_LOG;
    self->has_slice_time = false;
    event->time = self->stamp;
    event->witness = (struct witness){log->place.position, log->head.digest};
    return EVENT_BEGIN;
}

static enum source_event_kind next_between(struct mysql_session *self, int64_t now_ns,
                                           struct source_event *event)
{
    if (UNLIKELY(is_export(self)) && !self->is_incomplete && self->round.state == ROUND_NONE &&
        !transactions_are_replayed(self->log) && self->watch.has_compared)
        return end_export(self);
    if (UNLIKELY(self->log->dump == NULL) && !self->round.is_whole_export && !transactions_open(self->log))
        return EVENT_ERROR;
    enum transaction_step step = LIKELY(self->log->dump != NULL) ? transactions_peek(self->log) : STEP_IDLE;
    if (UNLIKELY(step == STEP_LOSS)) {
        changes_take_loss(&self->changes);
        return give_catalog(self, event);
    }
    pace_tend(&self->pace);
    if (UNLIKELY(has_failed(self)))
        return EVENT_ERROR;
    if (UNLIKELY(self->catalog->must_store))
        return give_catalog(self, event);
    enum source_event_kind kind =
        transactions_are_replayed(self->log) ? EVENT_NONE : do_chores(self, now_ns, step == STEP_IDLE, event);
    if (kind != EVENT_NONE || self->state != SESSION_BETWEEN || step != STEP_HEAD || has_failed(self))
        return kind;
    return begin_transaction(self, event);
}

static enum source_event_kind give_commit(struct mysql_session *self, struct source_event *event)
{
    struct transactions *log = self->log;
    self->state = SESSION_BETWEEN;
    event->position = log->place.position;
    event->token.length = 0;
    if (UNLIKELY(log->place_has_news)) {
        log->place_has_news = false;
        log_place_store(&log->place, &self->token);
        event->token = buffer_slice(&self->token);
    }
    return EVENT_COMMIT;
}

static inline enum source_event_kind next_in_log(struct mysql_session *self, struct source_event *event)
{
    enum source_event_kind kind = changes_next(&self->changes, event);
    if (LIKELY(kind == EVENT_CHANGE || kind == EVENT_TRUNCATE)) {
        self->pace.newest_change = self->stamp;
        if (UNLIKELY(self->round.state >= ROUND_OPENING))
            round_note(&self->round, kind, event);
    } else if (kind == EVENT_NONE) {
        pace_tend(&self->pace);
    } else if (kind == EVENT_COMMIT && UNLIKELY(self->catalog->must_store)) { /* 2 */
        self->state = SESSION_COMMITTING;
        self->catalog->applied_position = self->log->place.position;
        return give_catalog(self, event);
    } else if (kind == EVENT_COMMIT) {
        return give_commit(self, event);
    }
    return kind;
}

static enum source_event_kind step(struct mysql_session *self, int64_t now_ns, struct source_event *event)
{
    enum source_event_kind kind = EVENT_NONE;
    switch (self->state) {
    case SESSION_IN_LOG:
        return next_in_log(self, event);
    case SESSION_BETWEEN:
        return next_between(self, now_ns, event);
    case SESSION_SLICING:
        return next_in_slice(self, now_ns, event);
    case SESSION_COMMITTING:
        return give_commit(self, event);
    case SESSION_TRUNCATING:
        return (kind = next_truncate(self, event)) != EVENT_NONE ? kind : next_between(self, now_ns, event);
    case SESSION_UNOPENED:
        return open_session(self, event);
    case SESSION_ENDED:
        break;
    }
    return EVENT_END;
}

static enum source_event_kind session_next(struct source *source, int64_t now_ns, struct source_event *event)
{
    struct mysql_session *self = (struct mysql_session *)source;
    enum source_event_kind kind = LIKELY(!has_failed(self)) ? step(self, now_ns, event) : EVENT_ERROR;
    return LIKELY(!has_failed(self)) ? kind : EVENT_ERROR;
}

/* The server needs no sign of life, and keeps its log by its own rules. */
static void session_tend(struct source *source, int64_t now_ns)
{
    (void)source, (void)now_ns;
}

static void session_release(struct source *source, uint64_t position)
{
    (void)source, (void)position;
}

static void session_probe(struct source *source)
{
    pace_probe(&((struct mysql_session *)source)->pace);
}

static int64_t session_prepare_sleep(struct source *source, struct wait_set *set)
{
    struct mysql_session *self = (struct mysql_session *)source;
    int64_t now_ns = clock_steady_ns();
    if (self->pace.timekeeper != NULL)
        timekeeper_prepare_sleep(self->pace.timekeeper, set);
    if (self->state == SESSION_SLICING)
        return round_prepare_sleep(&self->round, now_ns, set);
    int64_t sleep_ns = self->log->dump != NULL ? transactions_prepare_sleep(self->log, set) : SECOND;
    if (self->state == SESSION_IN_LOG || transactions_are_replayed(self->log))
        return self->changes.has_yielded ? 0 : sleep_ns;
    int64_t deadline_ns = table_watch_deadline(&self->watch);
    if (self->round.state == ROUND_NONE && self->next_round_ns > now_ns - ROUND_INTERVAL_NS)
        deadline_ns = LESSER(deadline_ns, GREATER(self->next_round_ns, now_ns + MILLISECOND));
    int64_t round_sleep_ns = round_prepare_sleep(&self->round, now_ns, set);
    return LESSER(LESSER(sleep_ns, round_sleep_ns), deadline_ns - now_ns);
}

static void session_close(struct source *source)
{
    struct mysql_session *self = (struct mysql_session *)source;
    round_close(&self->round);
    pace_stop(&self->pace);
    changes_free(&self->changes);
    comparison_free(&self->watch.comparison);
    mysql_context_free(&self->context);
    source_state_free(&self->given);
    gtid_set_free(&self->aftermath);
    buffer_free(&self->token);
    free(self);
}

struct source *mysql_session_open(const char *url, const struct source_start *start, struct source_host *host)
{
    struct mysql_session *self = NEW(struct mysql_session);
    self->source = (struct source){
        .next = session_next,
        .tend = session_tend,
        .probe = session_probe,
        .release = session_release,
        .prepare_sleep = session_prepare_sleep,
        .close = session_close,
    };
    self->url = url;
    self->start = start;
    self->host = host;
    self->catalog = &self->context.catalog;
    self->log = &self->context.log;
    self->watch.context = &self->context;
    return &self->source;
}
