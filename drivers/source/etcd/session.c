/* etcd's log has no times. Now and then the source notes the time and asks for the newest revision; once it
 * has given that revision, it ticks to that time. A revision takes the wall just after the last, which is a
 * lower bound on its commit time. A tick is stored before anything follows it, so a replay stamps alike.
 *
 * A session is in one of these states:
 *
 *   UNOPENED   Nothing is connected.
 *   SCANNING   It gives the keys of one revision.
 *   READY      It has a revision to go on from, and no watch yet. An export ends here.
 *   STREAMING  It gives the watch's revisions, and ticks between them.
 *
 *   UNOPENED  -> SCANNING   a first scan, an unfinished one, or one after a gap
 *   UNOPENED  -> READY      no scan is owed
 *   SCANNING  -> SCANNING   the revision of an unfinished scan was compacted
 *   SCANNING  -> READY      the last chunk is given
 *   READY     -> STREAMING  the watch is open
 *   STREAMING -> SCANNING   a rescan was asked for, and the log has been read up to now
 *
 * After an error only close() follows.
 *
 * Invariants:
 *   1. The clock ticks, and the state changes, only between revisions of the watch, or before the one in
 *      hand has begun.
 *   2. An export never watches.
 *   3. A tick is owed only while streaming. */
#include "drivers/source/etcd/session.h"

#include <inttypes.h>

#include "drivers/source/column_rules.h"
#include "drivers/source/etcd/scan.h"
#include "drivers/source/etcd/watch.h"
#include "drivers/system/clock.h"
#include "frontier/schema/name_pattern.h"

/* A tick costs a commit, so they come at the pace of RESOLVED files, not at twice that as heartbeats do. */
#define HEARTBEATS_PER_TICK 2
/* As the catalog's digest: the sink has rows under two sets of rules, so no RESOLVED may pass until a scan.
 */
#define MIXED_RULES 1

enum session_state {
    SESSION_UNOPENED,
    SESSION_SCANNING,
    SESSION_READY,
    SESSION_STREAMING,
};

enum probe {
    PROBE_NONE,
    PROBE_ASKED,
    PROBE_UNDER_WAY, /* the coming tick answers it */
    PROBE_ANSWERED,
};

struct session {
    struct source source;
    const struct source_start *start;
    const char *url;
    struct source_host *host;
    struct etcd_client client;
    struct etcd_catalog catalog;
    struct etcd_rows rows;
    uint64_t rules;            /* their digest */
    struct source_state given; /* the last EVENT_STATE's */
    enum session_state state;
    enum probe probe;
    bool owes_rescan;
    bool awaits_cursor;        /* the clock is below it */
    bool owes_begin;           /* of a revision that waits for the tick to the cursor */
    int64_t position;          /* at which the scan is, or the watch starts */
    struct etcd_moment moment; /* the last that was taken */
    bool owes_tick;            /* to that moment */
    int64_t next_moment_ns;    /* 0 just after a tick, whose wait does not count */
    struct etcd_contents contents;
    struct etcd_scan scan;
    struct etcd_watch watch;
};

static bool has_begun(const struct session *self)
{
    return self->start->catalog.length > 0;
}

static bool is_export(const struct session *self)
{
    return self->start->settings.initial_scan == INITIAL_SCAN_ONLY;
}

static void enter(struct session *self, enum session_state state)
{
    static const unsigned successors[] = {
        [SESSION_UNOPENED] = 1U << SESSION_SCANNING | 1U << SESSION_READY,
        [SESSION_SCANNING] = 1U << SESSION_SCANNING | 1U << SESSION_READY,
        [SESSION_READY] = 1U << SESSION_STREAMING,
        [SESSION_STREAMING] = 1U << SESSION_SCANNING,
    };
    INVARIANT((successors[self->state] & 1U << state) != 0);
    INVARIANT(self->watch.revisions.open == 0);                /* 1 */
    INVARIANT(state != SESSION_STREAMING || !is_export(self)); /* 2 */
    INVARIANT(!self->owes_tick);                               /* 3 */
    self->state = state;
}

static enum source_event_kind give_tick(struct session *self, int64_t time, int64_t position,
                                        struct source_event *event)
{
    INVARIANT(self->watch.revisions.open == 0 || self->owes_begin); /* 1 */
    source_state_free(&self->given);
    self->given = (struct source_state){.ticks = true, .time = time, .position = (uint64_t)position};
    recent_keys_clear(&self->watch.recent);
    event->state = &self->given;
    return EVENT_STATE;
}

/* A tick at the revision of the contents. */
static enum source_event_kind give_witness(struct session *self, int64_t time, struct source_event *event)
{
    give_tick(self, time, self->contents.revision, event);
    self->given.witness = etcd_contents_witness(&self->contents);
    return EVENT_STATE;
}

static enum source_event_kind add_catalog(struct session *self)
{
    self->given.keeps_no_position = true;
    struct codec codec = codec_writer(&self->given.catalog);
    etcd_catalog_code(&codec, &self->catalog);
    *VECTOR_PUSH(self->given.tables) = (struct table_summary){0, true, text_copy(ETCD_TOPIC)};
    self->given.has_layouts = self->start->settings.needs_layouts;
    for (unsigned variant = 0; self->given.has_layouts && variant < ETCD_VARIANTS; variant++)
        if ((variant & ~self->rows.variant_bits) == 0)
            layout_list_add(&self->given.layouts, &self->rows.layouts[variant]);
    self->given.scanning = self->state == SESSION_SCANNING || self->catalog.rules == MIXED_RULES;
    self->given.chunks_owed = self->state == SESSION_SCANNING ? etcd_scan_chunks_owed(&self->scan) : 0;
    return EVENT_STATE;
}

static enum source_event_kind give_state(struct session *self, int64_t time, struct source_event *event)
{
    give_witness(self, time, event);
    return add_catalog(self);
}

/* Without a tick, which would spoil a replay's stamps. */
static enum source_event_kind give_catalog(struct session *self, struct source_event *event)
{
    source_state_free(&self->given);
    self->given = (struct source_state){0};
    event->state = &self->given;
    return add_catalog(self);
}

/* From here on the feed follows the cluster and the prefix that the URL names now. */
static enum etcd_answer adopt_moment(struct session *self)
{
    self->catalog.cluster_id = self->moment.cluster_id;
    buffer_assign(&self->catalog.prefix, buffer_slice(&self->client.address.prefix));
    self->catalog.rules = self->rules;
    self->position = self->moment.revision;
    self->owes_rescan = self->owes_tick = false;
    return self->state == SESSION_STREAMING
               ? ETCD_OK /* the watch has brought the contents here */
               : etcd_history_read(&self->client, self->position, &self->contents);
}

static bool could_begin(struct session *self, enum etcd_answer answer)
{
    if (answer == ETCD_COMPACTED)
        error_set(&self->source.error, ERROR_TRANSIENT, "etcd compacted the revision that was to be scanned");
    return answer == ETCD_OK;
}

static enum etcd_answer open_scan(struct session *self)
{
    enter(self, SESSION_SCANNING);
    return etcd_scan_open(&self->scan, &self->client, &self->rows, self->catalog.scan, &self->start->chunks,
                          self->position);
}

static enum source_event_kind begin_scan(struct session *self, bool truncates, struct source_event *event)
{
    const struct span_set *chunks = &self->start->chunks;
    etcd_watch_close(&self->watch);
    self->catalog.scan = (struct etcd_scan_plan){chunks->count > 0 ? chunks->items[chunks->count - 1].end : 1,
                                                 self->start->settings.chunk_bytes, truncates};
    if (!could_begin(self, adopt_moment(self)) || !could_begin(self, open_scan(self)))
        return EVENT_ERROR;
    if (self->scan.pages.page->n_pairs == 0 && self->catalog.prefix.length > 0)
        self->host->notice(self->host, true,
                           "no key in etcd has the URL's prefix yet; a path counts with its first /, so give "
                           "any other prefix as ?prefix=TEXT");
    return give_state(self, self->moment.time, event);
}

/* It keeps its revision and its stamp, unless that revision is gone. */
static enum source_event_kind resume_scan(struct session *self, enum etcd_answer proof,
                                          struct source_event *event)
{
    enum etcd_answer answer = proof == ETCD_OK ? open_scan(self) : proof;
    if (answer == ETCD_COMPACTED) {
        self->host->notice(self->host, true,
                           "etcd has compacted the revision of an unfinished scan, so the scan starts again");
        return begin_scan(self, true, event);
    }
    return answer == ETCD_OK ? give_catalog(self, event) : EVENT_ERROR;
}

static bool check_continuity(struct session *self, int64_t revision)
{
    struct error *error = &self->source.error;
    /* A wrong URL is mended by the right one, so it is no gap until the user asks to leave the old behind. */
    enum error_kind if_elsewhere = self->start->settings.rescan ? ERROR_GAP : ERROR_FATAL;
    if (self->moment.cluster_id != self->catalog.cluster_id)
        return error_set(error, if_elsewhere,
                         "etcd at %s is cluster %" PRIx64 ", but the feed has read cluster %" PRIx64
                         "; give that one's URL, or " ETCD_WAY_ON,
                         self->client.connection.grpc.authority, self->moment.cluster_id,
                         self->catalog.cluster_id);
    if (!slice_equal(buffer_slice(&self->catalog.prefix), buffer_slice(&self->client.address.prefix)))
        return error_set(error, if_elsewhere,
                         "the feed began with another prefix of etcd's keys; give that one, or " ETCD_WAY_ON);
    return self->moment.revision >= revision ||
           error_set(error, ERROR_GAP,
                     "etcd is at revision %" PRId64 ", but the feed has seen revision %" PRId64
                     ", so it was restored or made anew; " ETCD_WAY_ON,
                     self->moment.revision, revision);
}

static bool names_its_table(const struct text_list *names)
{
    bool is_named = false;
    VECTOR_EACH (written, *names) {
        struct name_pattern pattern;
        is_named |=
            name_pattern_parse(&pattern, *written, 1, 1) && name_part_matches(pattern.parts, ETCD_TOPIC);
        name_pattern_free(&pattern);
    }
    return is_named;
}

static bool check_settings(struct session *self)
{
    const struct source_settings *settings = &self->start->settings;
    if (settings->diff)
        return error_set(&self->source.error, ERROR_FATAL,
                         "an etcd source cannot give old rows; leave out --with diff");
    return !names_its_table(&settings->excluded) ||
           error_set(&self->source.error, ERROR_FATAL,
                     "an etcd source has only the table " ETCD_TOPIC
                     ", so it cannot be excluded; leave the source out, or choose keys by the URL's prefix");
}

static bool load_catalog(struct session *self)
{
    return etcd_catalog_load(&self->catalog, buffer_slice(&self->start->catalog)) ||
           error_set(
               &self->source.error, ERROR_FATAL,
               "this sink was begun from a source that is not etcd; resume it with the same URL, or use an "
               "empty folder");
}

static bool take_rules(struct session *self)
{
    if (!etcd_rows_take_rules(&self->rows, &self->start->settings.options, &self->source.error))
        return false;
    self->rules = column_rules_digest(self->rows.layouts, ETCD_VARIANTS, self->start->hash_key_mark);
    return true;
}

static void note_changed_rules(struct session *self)
{
    self->host->notice(self->host, true, "table " ETCD_TOPIC CHANGED_RULES_WORDS);
    self->catalog.rules = MIXED_RULES;
    self->owes_rescan = true;
}

/* Changes nothing, in etcd or in the feed. */
static bool examine(struct session *self)
{
    bool sees_all_keys = false;
    if (!check_settings(self) ||
        !etcd_client_init(&self->client, self->url, self->host, &self->source.error) ||
        !etcd_client_connect(&self->client, &self->moment))
        return false;
    return has_begun(self) || self->start->has_gap ||
           (source_check_bounds(&self->start->settings, self->moment.time, &self->source.error) &&
            (is_export(self) || etcd_client_choose_watch(&self->client, &sees_all_keys)));
}

static enum source_event_kind begin_source(struct session *self, struct source_event *event)
{
    const struct source_settings *settings = &self->start->settings;
    if (settings->tables.count > 0 && !names_its_table(&settings->tables))
        self->host->notice(self->host, true,
                           "--table does not apply to etcd, whose keys all go to " ETCD_TOPIC
                           "; choose among them by the URL's prefix");
    if (settings->initial_scan != INITIAL_SCAN_NO)
        return begin_scan(self, false, event);
    enter(self, SESSION_READY);
    return could_begin(self, adopt_moment(self)) ? give_state(self, self->moment.time, event) : EVENT_ERROR;
}

/* Where there is a log to follow, a rescan reads it first, and loses no change. */
static enum source_event_kind resume_source(struct session *self, struct source_event *event)
{
    struct witness witness = self->start->witness;
    if (!check_continuity(self, GREATER(self->position, etcd_witness_revision(witness))))
        return EVENT_ERROR;
    enum etcd_answer proof = etcd_history_prove(&self->client, self->position, witness, &self->contents);
    if (proof == ETCD_FAILED)
        return EVENT_ERROR;
    if (self->start->owes_scan || is_export(self))
        return self->owes_rescan ? begin_scan(self, true, event) : resume_scan(self, proof, event);
    if (proof == ETCD_COMPACTED) {
        etcd_history_refuse_compacted(&self->client, self->position);
        return EVENT_ERROR;
    }
    enter(self, SESSION_READY);
    return give_catalog(self, event); /* an older feed has yet to store keeps_no_position */
}

static enum source_event_kind open_session(struct session *self, struct source_event *event)
{
    if ((has_begun(self) && !load_catalog(self)) || !take_rules(self))
        return EVENT_ERROR;
    if (has_begun(self) && self->catalog.rules != self->rules)
        note_changed_rules(self);
    if (has_begun(self) && is_export(self) && !self->start->owes_scan && !self->owes_rescan)
        return EVENT_END;
    if (!examine(self))
        return EVENT_ERROR;
    if (self->start->has_gap)
        return begin_scan(self, true, event);
    return has_begun(self) ? resume_source(self, event) : begin_source(self, event);
}

static enum source_event_kind next_in_scan(struct session *self, struct source_event *event)
{
    enum source_event_kind kind = etcd_scan_next(&self->scan, event);
    if (kind != EVENT_END)
        return kind;
    etcd_scan_close(&self->scan);
    enter(self, SESSION_READY);
    return give_state(self, 0, event);
}

static bool take_moment(struct session *self)
{
    int64_t seen = GREATER(self->moment.revision, self->watch.revisions.position);
    if (!etcd_client_now(&self->client, &self->moment) || !check_continuity(self, seen))
        return false;
    etcd_watch_await(&self->watch, self->moment.revision);
    self->owes_tick = true;
    if (self->probe == PROBE_ASKED)
        self->probe = PROBE_UNDER_WAY;
    return true;
}

/* EVENT_NONE if nothing is due. */
static enum source_event_kind between_revisions(struct session *self, int64_t now_ns,
                                                struct source_event *event)
{
    const struct source_settings *settings = &self->start->settings;
    int64_t position = self->watch.revisions.position;
    bool is_past_end = settings->end_time != NEVER && clock_wall_ns() >= settings->end_time;
    if (self->probe == PROBE_ANSWERED) {
        self->probe = PROBE_NONE;
        return EVENT_PROBED;
    }
    if (self->next_moment_ns == 0)
        self->next_moment_ns = now_ns + HEARTBEATS_PER_TICK * settings->heartbeat_ns;
    if (!self->owes_tick && (now_ns >= self->next_moment_ns || self->probe == PROBE_ASKED || is_past_end) &&
        !take_moment(self))
        return EVENT_ERROR;
    if (!self->owes_tick || position < self->moment.revision)
        return EVENT_NONE;
    self->next_moment_ns = 0;
    self->owes_tick = false;
    if (self->probe == PROBE_UNDER_WAY)
        self->probe = PROBE_ANSWERED;
    self->moment.revision = self->contents.revision = position;
    if (!etcd_watch_audit(&self->watch))
        return EVENT_ERROR;
    return self->owes_rescan ? begin_scan(self, true, event) : give_witness(self, self->moment.time, event);
}

/* A revision that arrives after the cursor's time may have been committed after it, so it may not be stamped
 * below. The clock is read once the revision is in hand, as any wait before that could pass the cursor. */
static enum source_event_kind begin_revision(struct session *self, struct source_event *event)
{
    int64_t cursor = self->start->settings.cursor.wall;
    self->owes_begin = self->awaits_cursor && !self->owes_rescan && clock_wall_ns() >= cursor;
    if (self->owes_begin) {
        self->awaits_cursor = false;
        return give_tick(self, cursor, self->watch.revisions.position, event);
    }
    event->time = 0; /* just after the last wall, in a replay too */
    event->witness = self->watch.witness;
    return EVENT_BEGIN;
}

static enum source_event_kind next_in_log(struct session *self, int64_t now_ns, struct source_event *event)
{
    if (self->owes_begin)
        return begin_revision(self, event);
    enum source_event_kind kind =
        self->watch.revisions.open == 0 ? between_revisions(self, now_ns, event) : EVENT_NONE;
    if (kind == EVENT_NONE)
        kind = etcd_watch_next(&self->watch, event);
    return kind == EVENT_BEGIN ? begin_revision(self, event) : kind;
}

static enum source_event_kind etcd_next(struct source *source, int64_t now_ns, struct source_event *event)
{
    struct session *self = (struct session *)source;
    if (self->state == SESSION_UNOPENED)
        return open_session(self, event);
    if (self->state == SESSION_SCANNING)
        return next_in_scan(self, event);
    if (self->state == SESSION_READY) {
        if (is_export(self))
            return EVENT_END;
        if (!etcd_watch_open(&self->watch, &self->client, &self->rows, &self->contents, self->position))
            return EVENT_ERROR;
        enter(self, SESSION_STREAMING);
        self->next_moment_ns = now_ns;
    }
    return next_in_log(self, now_ns, event);
}

/* etcd needs no sign of life, and keeps its history by its own rules. */
static void etcd_tend(struct source *source, int64_t now_ns)
{
    (void)source, (void)now_ns;
}

static void etcd_release(struct source *source, uint64_t position)
{
    (void)source, (void)position;
}

static void etcd_probe(struct source *source)
{
    ((struct session *)source)->probe = PROBE_ASKED;
}

static int64_t etcd_prepare_sleep(struct source *source, struct wait_set *set)
{
    const struct session *self = (struct session *)source;
    int64_t sleep_ns = etcd_watch_prepare_sleep(&self->watch, set);
    if (self->watch.revisions.open != 0)
        return sleep_ns;
    if (self->owes_tick)
        return self->watch.revisions.position < self->moment.revision ? sleep_ns : 0;
    return LESSER(sleep_ns, LESSER(self->next_moment_ns - clock_steady_ns(),
                                   self->start->settings.end_time - clock_wall_ns()));
}

static void etcd_close(struct source *source)
{
    struct session *self = (struct session *)source;
    etcd_watch_close(&self->watch);
    etcd_scan_close(&self->scan);
    etcd_client_close(&self->client);
    etcd_contents_free(&self->contents);
    etcd_rows_free(&self->rows);
    buffer_free(&self->catalog.prefix);
    source_state_free(&self->given);
    free(self);
}

struct source *etcd_session_open(const char *url, const struct source_start *start, struct source_host *host)
{
    struct session *self = NEW(struct session);
    self->source = (struct source){
        .next = etcd_next,
        .tend = etcd_tend,
        .probe = etcd_probe,
        .release = etcd_release,
        .prepare_sleep = etcd_prepare_sleep,
        .close = etcd_close,
    };
    self->start = start;
    self->url = url;
    self->host = host;
    self->position = (int64_t)start->position;
    self->owes_rescan = source_settings_ask_for_rescan(&start->settings); /* it has one table */
    self->awaits_cursor = start->clock < start->settings.cursor.wall;
    etcd_rows_init(&self->rows);
    return &self->source;
}

bool etcd_session_check(const char *url, const struct source_start *start, struct source_host *host,
                        struct error *error)
{
    struct source *source = etcd_session_open(url, start, host);
    bool sound = take_rules((struct session *)source) && examine((struct session *)source);
    *error = source->error;
    etcd_close(source);
    return sound;
}
