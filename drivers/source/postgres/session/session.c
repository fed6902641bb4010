/* A session is in one of these states:
 *
 *   UNOPENED   Nothing is connected.
 *   STREAMING  It gives the log's transactions. Between two it writes heartbeats and looks at the catalog,
 *              and it may await a scan's snapshot, or read a running scan's chunks ahead.
 *   SCANNING   It gives a slice of the chunks that the stored catalog owes, and the log waits.
 *   ENDED      An export is complete.
 *   FAILED     Only close() follows. The next session starts from the checkpoint.
 *
 *   UNOPENED  -> STREAMING  the old slot has proved its history, or a new one is made
 *   UNOPENED  -> ENDED      an earlier session completed the export
 *   STREAMING -> SCANNING   the log has reached a pending catalog that owes a scan, or any in an export;
 *                           or a running scan's next slice is due
 *   SCANNING  -> STREAMING  the slice is over
 *   SCANNING  -> ENDED      an export's last chunk is given, and no table was given up
 *   any       -> FAILED     the first error that nothing forgave
 *
 * Invariants:
 *   1. The slot is never confirmed past what has been read.
 *   2. The clock ticks, and the state changes, only between transactions.
 *   3. No transaction begins while the stored catalog has a change that no state has given.
 *   4. No transaction begins at or after the position of a pending catalog.
 *   5. Nothing is pending during a scan.
 *   6. A snapshot is held only during a scan, or for the pending catalog that was read in it. */
#include "drivers/source/postgres/session/session.h"

#include "drivers/source/postgres/connection/options.h"
#include "drivers/source/postgres/connection/successor.h"
#include "drivers/source/postgres/log/log_decoder.h"
#include "drivers/source/postgres/session/opening.h"
#include "drivers/source/postgres/session/side_scan.h"
#include "drivers/source/postgres/slot/standby_watch.h"
#include "drivers/system/clock.h"

#define CLOSE_PATIENCE_NS (3 * SECOND)

enum session_state {
    SESSION_UNOPENED,
    SESSION_STREAMING,
    SESSION_SCANNING,
    SESSION_ENDED,
    SESSION_FAILED,
};

/* A probe is answered by a look at the catalog, and then by a heartbeat that comes back through the log. */
enum probe_state {
    PROBE_NONE,
    PROBE_ASKED,
    PROBE_LOOKED, /* what the catalog showed since is applied or pending */
    PROBE_SENT,
};

struct session {
    struct source source;
    enum session_state state;
    const char *url;
    const struct source_start *start;
    struct postgres_options options;

    struct source_host host; /* the relay's, and keeps the replication connection alive during waits */
    struct source_host *relay;
    int64_t give_up_ns; /* when waits end by themselves: NEVER, until the session closes */
    bool was_stopped;   /* in the middle of a wait */

    struct database database;
    struct log_reader log;
    struct log_decoder decoder;
    struct heartbeat heartbeat;
    struct catalog_watch watch;
    struct side_scan side;
    bool log_awaits_snapshot; /* its next transaction may be past the snapshot that is asked for */
    struct standby_watch *standbys;
    struct successor_watch *successor;

    struct source_state given; /* the last EVENT_STATE's */
    enum probe_state probe;
    uint64_t probe_position;
};

static void check_invariants(const struct session *self)
{
    const struct pending *pending = &self->watch.pending;
    bool is_scanning = side_scan_is_running(&self->side);
    INVARIANT(self->log.replication.confirmed <= self->decoder.position);                 /* 1 */
    INVARIANT(!self->decoder.in_transaction);                                             /* 2 */
    INVARIANT(!is_scanning || !pending->exists);                                          /* 5 */
    INVARIANT(self->side.scan.worker_count == 0 || is_scanning || pending->has_snapshot); /* 6 */
}

static void enter(struct session *self, enum session_state state)
{
    static const unsigned successors[SESSION_FAILED + 1] = {
        [SESSION_UNOPENED] = 1U << SESSION_STREAMING | 1U << SESSION_ENDED,
        [SESSION_STREAMING] = 1U << SESSION_SCANNING,
        [SESSION_SCANNING] = 1U << SESSION_STREAMING | 1U << SESSION_ENDED,
    };
    INVARIANT((successors[self->state] & 1U << state) != 0);
    self->state = state;
    check_invariants(self);
}

static bool is_export(const struct session *self)
{
    return self->start->settings.initial_scan == INITIAL_SCAN_ONLY;
}

static enum source_event_kind give_state(struct session *self, struct source_event *event)
{
    source_state_free(&self->given);
    self->given.position = self->decoder.position;
    catalog_watch_describe(&self->watch, &self->given);
    event->state = &self->given;
    return EVENT_STATE;
}

static enum source_event_kind give_tick(struct session *self, int64_t time, struct source_event *event)
{
    INVARIANT(!self->decoder.in_transaction); /* 2 */
    give_state(self, event);
    self->given.ticks = true;
    self->given.time = time;
    return EVENT_STATE;
}

/* Without a catalog, which would tell the control core that the rescans it has asked for have begun. */
static enum source_event_kind give_time(struct session *self, int64_t time, struct witness witness,
                                        struct source_event *event)
{
    INVARIANT(!self->decoder.in_transaction); /* 2 */
    source_state_free(&self->given);
    self->given = (struct source_state){.scanning = self->watch.holds_resolved ||
                                                    stored_catalog_owes_scan(&self->watch.stored),
                                        .ticks = true,
                                        .time = time,
                                        .position = self->decoder.position,
                                        .witness = witness};
    event->state = &self->given;
    return EVENT_STATE;
}

/* `next` is of the transaction that waits, if any. EVENT_NONE if the log has to be read further first. */
static enum source_event_kind apply_pending(struct session *self, struct witness next,
                                            struct source_event *event)
{
    struct catalog_watch *watch = &self->watch;
    int64_t time = watch->pending.time;
    uint64_t limit = watch->pending.position;
    bool is_first = !watch->has_begun;
    if (!catalog_watch_apply(watch, &self->side.scan, self->decoder.position)) {
        self->log_awaits_snapshot =
            snapshot_request_is_open(&watch->request) && watch->pending.position == limit;
        return watch->must_store && !database_failed(&self->database) ? give_state(self, event) : EVENT_NONE;
    }
    scan_begin(&self->side.scan, &watch->stored, &watch->chunks_done);
    give_tick(self, time, event);
    self->given.witness = next;
    if (self->given.scanning || is_export(self)) {
        side_scan_start(&self->side, is_first);
        enter(self, SESSION_SCANNING);
    } else {
        side_scan_close(&self->side);
    }
    return EVENT_STATE;
}

static bool connect_to_database(struct session *self)
{
    return opening_connect(&self->watch, self->url, &self->host, &self->source.error);
}

static enum source_event_kind refuse_other_rules(struct session *self)
{
    error_set(&self->source.error, ERROR_FATAL,
              "this export was made with other column rules or another hash key, and " OLD_FILES_NOTE
              "; export to an empty sink");
    return EVENT_ERROR;
}

static enum source_event_kind next_unopened(struct session *self, struct source_event *event)
{
    struct catalog_watch *watch = &self->watch;
    if (watch->has_begun && is_export(self) && !source_settings_ask_for_rescan(&self->start->settings) &&
        !stored_catalog_owes_scan(&watch->stored)) {
        if (watch->stored.rules.is_changed)
            return refuse_other_rules(self);
        enter(self, SESSION_ENDED);
        return EVENT_END;
    }
    if (!connect_to_database(self) || !opening_run(watch, &self->side.scan))
        return EVENT_ERROR;
    if (!is_export(self))
        self->standbys = standby_watch_start(&self->database, self->start, watch->stored.system_identifier);
    self->successor = successor_watch_start(&self->database);
    enter(self, SESSION_STREAMING);
    /* The relay gets a turn, so that its probe is in the log before a batch is cut from it. */
    if (!watch->pending.exists)
        return EVENT_NONE;
    /* A new slot starts at its own snapshot, so there is no log to read first. */
    log_decoder_start_at(&self->decoder, watch->pending.position);
    return apply_pending(self, (struct witness){0}, event);
}

static enum source_event_kind next_scanning(struct session *self, int64_t now_ns, struct source_event *event)
{
    enum source_event_kind kind = sliced_scan_next(self->side.slices, now_ns, event);
    if (LIKELY(kind != EVENT_END))
        return kind;
    side_scan_end_slice(&self->side, now_ns);
    if (side_scan_is_running(&self->side)) {
        enter(self, SESSION_STREAMING);
        return self->watch.must_store ? give_state(self, event) : EVENT_BARRIER;
    }
    give_tick(self, 0, event);
    enter(self, is_export(self) && !self->given.scanning ? SESSION_ENDED : SESSION_STREAMING);
    return EVENT_STATE;
}

static bool is_slice_due(const struct session *self, int64_t now_ns)
{
    uint64_t position = GREATER(self->decoder.position, self->log.replication.server_position);
    return side_scan_is_running(&self->side) && !self->decoder.in_transaction &&
           side_scan_is_due(&self->side, now_ns, position);
}

static void session_probe(struct source *source)
{
    struct session *self = (struct session *)source;
    self->probe = PROBE_ASKED;
    catalog_watch_look_soon(&self->watch);
}

static bool is_settled(const struct session *self)
{
    return !self->watch.pending.exists && !self->watch.is_scanning;
}

/* EVENT_NONE if the log comes next. */
static enum source_event_kind between_transactions(struct session *self, int64_t now_ns,
                                                   struct source_event *event)
{
    struct catalog_watch *watch = &self->watch;
    check_invariants(self);
    if (self->probe == PROBE_SENT && self->decoder.position >= self->probe_position && is_settled(self)) {
        self->probe = PROBE_NONE;
        if (!watch->has_news)
            return EVENT_PROBED;
        session_probe(&self->source);
    }
    bool is_asked =
        self->probe == PROBE_ASKED && !watch->is_scanning && heartbeat_is_current(&self->heartbeat);
    if (now_ns >= watch->next_look_ns && !watch->must_store && catalog_watch_look(watch, now_ns, is_asked) &&
        is_asked)
        self->probe = PROBE_LOOKED;
    if (watch->must_store)
        return give_state(self, event);
    if (self->probe == PROBE_LOOKED && is_settled(self)) {
        self->probe = PROBE_SENT;
        self->probe_position = heartbeat_write(&self->heartbeat);
    }
    if (now_ns >= self->heartbeat.next_ns)
        heartbeat_keep_time(&self->heartbeat);
    if (LIKELY(!is_slice_due(self, now_ns)))
        return EVENT_NONE;
    enter(self, SESSION_SCANNING);
    return give_time(self, 0, (struct witness){0}, event);
}

static void follow_with_scan(struct session *self, int64_t now_ns, enum source_event_kind kind,
                             const struct source_event *event)
{
    if (kind == EVENT_NONE || kind == EVENT_COMMIT)
        side_scan_tend(&self->side, now_ns, kind == EVENT_NONE);
    else if (kind == EVENT_CHANGE || kind == EVENT_TRUNCATE)
        side_scan_note(&self->side, kind, event);
}

static enum source_event_kind next_streaming(struct session *self, int64_t now_ns, struct source_event *event)
{
    const struct pending *pending = &self->watch.pending;
    enum source_event_kind kind =
        self->decoder.in_transaction ? EVENT_NONE : between_transactions(self, now_ns, event);
    self->log_awaits_snapshot = false;
    while (kind == EVENT_NONE && !self->log_awaits_snapshot && !database_failed(&self->database)) {
        uint64_t limit = pending->exists ? pending->position : UINT64_MAX;
        kind = log_decoder_next(&self->decoder, limit, event);
        INVARIANT(kind != EVENT_BEGIN ||
                  (!self->watch.must_store && event->witness.position < limit)); /* 3, 4 */
        if (LIKELY(kind != EVENT_STATE))
            break;
        if (self->decoder.stop == STOP_FOR_NEWS)
            catalog_watch_note_news(&self->watch);
        kind = self->decoder.stop == STOP_AT_LIMIT   ? apply_pending(self, event->witness, event)
               : self->decoder.stop == STOP_FOR_TICK ? give_time(self, event->time, event->witness, event)
                                                     : give_state(self, event);
    }
    if (UNLIKELY(side_scan_is_running(&self->side)))
        follow_with_scan(self, now_ns, kind, event);
    return kind;
}

static enum source_event_kind step(struct session *self, int64_t now_ns, struct source_event *event)
{
    switch (self->state) {
    case SESSION_UNOPENED:
        return next_unopened(self, event);
    case SESSION_STREAMING:
        return next_streaming(self, now_ns, event);
    case SESSION_SCANNING:
        return next_scanning(self, now_ns, event);
    case SESSION_ENDED:
        return EVENT_END;
    case SESSION_FAILED:
        break;
    }
    return EVENT_ERROR;
}

static enum source_event_kind session_next(struct source *source, int64_t now_ns, struct source_event *event)
{
    struct session *self = (struct session *)source;
    enum source_event_kind kind = source->error.kind == ERROR_NONE ? step(self, now_ns, event) : EVENT_ERROR;
    if (LIKELY(source->error.kind == ERROR_NONE))
        return kind;
    self->state = SESSION_FAILED;
    return EVENT_ERROR;
}

static void session_tend(struct source *source, int64_t now_ns)
{
    struct session *self = (struct session *)source;
    log_reader_tend(&self->log, now_ns);
    source->retained_bytes = self->heartbeat.retained_bytes;
    source->awaits_transactions = self->watch.request.has_waited;
    if (UNLIKELY(self->database.stand_ins > 0))
        source_gauges_set(&source->gauges, "stand_ins", (int64_t)self->database.stand_ins);
    if (UNLIKELY(self->watch.stored.rules.doubted.count > 0))
        source_gauges_set(&source->gauges, "doubted_columns", (int64_t)self->watch.publisher.doubted_columns);
    standby_watch_report(self->standbys, &self->database, &source->gauges);
    successor_watch_tend(self->successor, &self->database);
}

static void session_release(struct source *source, uint64_t position)
{
    struct session *self = (struct session *)source;
    /* After a gap, a position that is not read yet is one of the old log. */
    if (position <= self->decoder.position)
        log_reader_confirm(&self->log, position);
}

static int64_t session_prepare_sleep(struct source *source, struct wait_set *set)
{
    struct session *self = (struct session *)source;
    int64_t now_ns = clock_steady_ns();
    int64_t scan_sleep_ns =
        side_scan_is_running(&self->side) ? side_scan_prepare_sleep(&self->side, now_ns, set) : NEVER;
    if (self->state == SESSION_SCANNING)
        return scan_sleep_ns;
    int64_t sleep_ns = self->log_awaits_snapshot ? snapshot_request_prepare_sleep(&self->watch.request, set)
                                                 : log_reader_prepare_sleep(&self->log, set);
    sleep_ns = is_slice_due(self, now_ns) ? 0 : LESSER(sleep_ns, scan_sleep_ns);
    int64_t until_chores_ns = LESSER(self->watch.next_look_ns, self->heartbeat.next_ns) - now_ns;
    return self->decoder.in_transaction ? sleep_ns : LESSER(sleep_ns, until_chores_ns);
}

static void session_close(struct source *source)
{
    struct session *self = (struct session *)source;
    self->give_up_ns = clock_steady_ns() + CLOSE_PATIENCE_NS;
    side_scan_close(&self->side);
    log_reader_close(&self->log, self->start, self->was_stopped, self->give_up_ns);
    standby_watch_stop(self->standbys);
    successor_watch_stop(self->successor);
    database_close(&self->database);
    log_decoder_free(&self->decoder);
    catalog_watch_free(&self->watch);
    source_state_free(&self->given);
    postgres_options_free(&self->options);
    free(self);
}

static bool keep_waiting(struct source_host *host)
{
    struct session *self = (struct session *)((char *)host - offsetof(struct session, host));
    int64_t now_ns = clock_steady_ns();
    session_tend(&self->source, now_ns);
    bool is_wanted = self->relay->keep_waiting(self->relay);
    self->was_stopped |= !is_wanted;
    return is_wanted && now_ns < self->give_up_ns;
}

static void pass_notice_on(struct source_host *host, bool warning, const char *text)
{
    struct session *self = (struct session *)((char *)host - offsetof(struct session, host));
    self->relay->notice(self->relay, warning, text);
}

struct source *postgres_session_open(const char *url, const struct source_start *start,
                                     struct source_host *host)
{
    struct session *self = NEW(struct session);
    struct database *database = &self->database;
    self->source = (struct source){
        .next = session_next,
        .tend = session_tend,
        .probe = session_probe,
        .release = session_release,
        .prepare_sleep = session_prepare_sleep,
        .close = session_close,
    };
    self->host = (struct source_host){keep_waiting, pass_notice_on};
    self->relay = host;
    self->url = url;
    self->start = start;
    self->give_up_ns = NEVER;
    option_fill(postgres_option_table, &start->settings.options, &self->options, &self->source.error);
    self->heartbeat = (struct heartbeat){
        .database = database, .replay = &self->log.replay, .interval_ns = start->settings.heartbeat_ns};
    self->watch = (struct catalog_watch){.database = database,
                                         .start = start,
                                         .relations = &self->decoder.relations,
                                         .heartbeat = &self->heartbeat};
    self->side = (struct side_scan){.watch = &self->watch,
                                    .snapshot_lifetime_ns = self->options.snapshot_lifetime_ns,
                                    .scan = {.database = database, .settings = &start->settings}};
    catalog_watch_init(&self->watch, self->options.publication, &self->source.error);
    self->watch.publisher.request.takes_generated = self->options.generated_columns;
    log_reader_init(&self->log, database, self->watch.publisher.request.publication, start);
    log_decoder_init(&self->decoder, &self->log, &self->watch.stored, start);
    return &self->source;
}

bool postgres_session_check(const char *url, const struct source_start *start, struct source_host *host,
                            struct error *error)
{
    struct session *self = (struct session *)postgres_session_open(url, start, host);
    bool sound = connect_to_database(self) && opening_check(&self->watch);
    *error = self->source.error;
    session_close(&self->source);
    return sound;
}

bool postgres_session_look_up(const char *url, const struct source_start *start,
                              const struct text_list *names, struct source_host *host,
                              struct text_list *topics, struct error *error)
{
    struct session *self = (struct session *)postgres_session_open(url, start, host);
    struct live_catalog live = {0};
    if (connect_to_database(self) &&
        live_catalog_read_now(&live, &self->database, self->watch.publisher.request))
        selection_look_up(&self->database, &self->watch.stored, &live, names, topics);
    *error = self->source.error;
    live_catalog_free(&live);
    session_close(&self->source);
    return error->kind == ERROR_NONE;
}
