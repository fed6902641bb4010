#include "tests/simulation/fake_source.h"

#include <inttypes.h>

#include "frontier/base/decimal.h"
#include "frontier/schema/row.h"
#include "tests/simulation/fake_scan.h"

enum phase {
    PHASE_UNOPENED,
    PHASE_STREAMING,
    PHASE_SCANNING,
    PHASE_EXPORTED,
};

struct fake_source {
    struct source source;
    const struct source_access *access;
    struct database *database;
    const struct source_start *start;
    struct source_settings settings;
    unsigned restores; /* of its database, when it connected */
    enum phase phase;
    struct fake_scan scan;
    struct source_state state;

    uint64_t position;
    bool in_transaction;
    bool has_counted; /* a heartbeat's message */
    size_t next_change;
    uint64_t snapshot_position; /* where the catalog is brought up to date; 0 for nowhere */
    uint64_t probe_position;    /* likewise */
    bool probe_asked;
    bool has_compared;
    bool holds_resolved; /* the catalog has fallen behind during a scan */
    int64_t next_look_ns;
    int64_t waiting_until_ns;

    struct layout layouts[TABLES];
    struct buffer token;
    struct buffer old_row;
    struct buffer new_row;
};

/* Any text will do that says the same as the number. */
static struct slice write_token(struct buffer *token, uint64_t position)
{
    token->length = 0;
    buffer_printf(token, "after %" PRIu64, position);
    return buffer_slice(token);
}

static bool is_scanning(const struct fake_source *self)
{
    return self->holds_resolved || fake_catalog_owes_scan(&self->scan.catalog);
}

static enum source_event_kind give_state(struct fake_source *self, bool ticks, int64_t time,
                                         struct source_event *event)
{
    struct source_state *state = event->state = &self->state;
    source_state_free(state);
    *state = (struct source_state){.scanning = is_scanning(self),
                                   .names_incomplete = self->has_compared,
                                   .chunks_owed = self->scan.tasks.count,
                                   .ticks = ticks,
                                   .time = time,
                                   .position = self->position,
                                   .keeps_no_position = self->database->scenario->keeps_no_position};
    write_token(&state->token, self->position);
    struct codec codec = codec_writer(&state->catalog);
    fake_catalog_code(&codec, &self->scan.catalog);
    for (unsigned table = 0; table < TABLES; table++)
        if (self->scan.catalog.tables[table].joining.joined)
            *VECTOR_PUSH(state->tables) = (struct table_summary){
                table, table_is_keyed(self->database->scenario, table), text_format("t%u", table)};
    for (unsigned table = 0; table < TABLES && state->names_incomplete; table++) {
        const struct table_note *note = &self->scan.catalog.tables[table];
        if (note->first_chunk != 0 ||
            note->rewrites != database_state_at(self->database, self->position)->tables[table].rewrites)
            span_set_add(&state->incomplete, span_of(table, table + 1));
    }
    NARRATE("shard %u: state at %" PRIu64 "%s%s", self->database->shard, self->position,
            ticks ? ", with a tick" : "", state->scanning ? ", scanning" : "");
    return EVENT_STATE;
}

static enum source_event_kind take_snapshot(struct fake_source *self, struct source_event *event)
{
    fake_scan_begin(&self->scan, self->database, self->position, &self->settings,
                    self->settings.rescan && self->start->has_gap);
    self->settings.rescan = false;
    self->snapshot_position = 0;
    self->holds_resolved = false;
    self->has_compared = true;
    bool scans =
        fake_catalog_owes_scan(&self->scan.catalog) || self->settings.initial_scan == INITIAL_SCAN_ONLY;
    if (!scans)
        fake_scan_close(&self->scan);
    self->phase = scans ? PHASE_SCANNING : PHASE_STREAMING;
    return give_state(self, true, database_clock(self->database), event);
}

static void put_value(struct buffer *tuple, struct slice text)
{
    uint8_t head[5] = {VALUE_TEXT};
    store_be32(head + 1, (uint32_t)text.length);
    buffer_append(tuple, head, sizeof head);
    buffer_append(tuple, text.data, text.length);
}

static void put_number(struct buffer *tuple, uint32_t number)
{
    uint8_t digits[32];
    put_value(tuple, slice_of(digits, (size_t)(decimal_put(digits, number) - digits)));
}

static struct slice write_tuple(struct buffer *tuple, const struct row *row, bool key_only, bool keeps_body)
{
    buffer_assign(tuple, slice_of("\0\5", 2));
    put_number(tuple, row->key);
    if (key_only) {
        buffer_append_text(tuple, "nnnn");
        return buffer_slice(tuple);
    }
    put_number(tuple, row->version);
    if (keeps_body)
        buffer_append_byte(tuple, VALUE_UNCHANGED);
    else
        put_value(tuple, row_body(row));
    put_value(tuple, slice_of(&(char){ORIGIN_LOG}, 1));
    buffer_append_byte(tuple, VALUE_NULL);
    return buffer_slice(tuple);
}

static enum source_event_kind give_change(struct fake_source *self, struct source_event *event)
{
    const struct logged_change *change = &self->database->changes.items[self->next_change++];
    if (change->kind == CHANGE_MOVE_OUT)
        change = &self->database->changes.items[self->next_change++];
    if (!self->scan.catalog.tables[change->table].joining.joined)
        return EVENT_PASS;
    struct layout *layout = &self->layouts[change->table];
    if (layout->serial != change->schema + 1) {
        layout_free(layout);
        table_describe(self->database->scenario, change->table, change->schema, layout);
    }
    *event = (struct source_event){.layout = layout, .is_insert = change->kind == CHANGE_INSERT};
    bool is_full = self->settings.diff || layout->key.count == 0;
    if (change->before.version != 0 && (is_full || change->kind != CHANGE_UPDATE))
        event->old_row = write_tuple(&self->old_row, &change->before, !is_full, false);
    if (change->after.version != 0)
        event->new_row = write_tuple(&self->new_row, &change->after, false, change->keeps_body);
    enum source_event_kind kind = change->kind == CHANGE_TRUNCATE ? EVENT_TRUNCATE : EVENT_CHANGE;
    if (self->scan.slices != NULL)
        fake_scan_note(&self->scan, kind, event);
    /* As when the changes take too much memory. */
    if (one_in(100))
        fake_scan_close(&self->scan);
    return kind;
}

static enum source_event_kind continue_transaction(struct fake_source *self, struct source_event *event)
{
    if (self->next_change < database_at(self->database, self->position + 1)->changes_end) {
        self->has_counted = true;
        /* As when a driver has looked something up in the catalog. */
        return one_in(100) ? give_state(self, false, 0, event) : give_change(self, event);
    }
    if (!self->has_counted) {
        self->has_counted = true;
        return EVENT_PASS;
    }
    self->in_transaction = false;
    event->position = ++self->position;
    event->token = write_token(&self->token, self->position);
    return EVENT_COMMIT;
}

static void look(struct fake_source *self, bool must_snapshot)
{
    uint64_t head = database_heartbeat(self->database);
    self->next_look_ns = world.now_ns + self->settings.heartbeat_ns;
    if (self->scan.slices != NULL)
        return;
    if (must_snapshot || is_scanning(self) ||
        fake_catalog_is_behind(&self->scan.catalog, database_state_at(self->database, head)))
        self->snapshot_position =
            self->snapshot_position == 0 || self->probe_asked ? head : self->snapshot_position;
    if (self->probe_asked)
        self->probe_position = head;
    self->probe_asked = false;
}

/* Reading from a position gives the transaction after it. */
static struct witness witness_after(const struct database *database, uint64_t position)
{
    return (struct witness){position, database->history.items[position + 1]};
}

/* Returns whether a slice is due. */
static bool continue_beside(struct fake_source *self)
{
    sliced_scan_read_ahead(self->scan.slices);
    return sliced_scan_is_ready(self->scan.slices) &&
           (self->position == database_head(self->database) || one_in(4));
}

static enum source_event_kind begin_slice(struct fake_source *self, struct source_event *event)
{
    self->phase = PHASE_SCANNING;
    give_state(self, true, 0, event);
    buffer_free(&self->state.catalog);
    return EVENT_STATE;
}

static enum source_event_kind between_transactions(struct fake_source *self, struct source_event *event)
{
    bool is_beside_scan = self->scan.slices != NULL;
    if ((self->probe_asked && !is_beside_scan) || world.now_ns >= self->next_look_ns)
        look(self, false);
    if (is_beside_scan && continue_beside(self))
        return begin_slice(self, event);
    if (self->snapshot_position != 0 && self->position == self->snapshot_position)
        return take_snapshot(self, event);
    if (self->probe_position != 0 && self->position >= self->probe_position && !is_beside_scan) {
        self->probe_position = 0;
        return EVENT_PROBED;
    }
    if (self->position == database_head(self->database))
        return EVENT_NONE;
    self->in_transaction = true;
    const struct transaction *next = database_at(self->database, self->position + 1);
    self->has_counted = next->is_empty;
    self->next_change = next[-1].changes_end;
    event->time = next->commit_time;
    event->witness = witness_after(self->database, self->position);
    return EVENT_BEGIN;
}

static bool check_history(struct fake_source *self)
{
    const struct database *database = self->database;
    struct witness witness = self->start->witness;
    uint64_t kept = witness.digest != 0 ? LESSER(self->position, witness.position) : self->position;
    if (database->has_lost_slot || self->position > database_head(database) ||
        (witness.digest != 0 && (witness.position >= database_head(database) ||
                                 witness_after(database, witness.position).digest != witness.digest)))
        return error_set(&self->source.error, ERROR_GAP, "the log does not go on; " RESCAN_REMEDY);
    if (kept >= database->released || self->access->superseded)
        return true;
    REQUIRE(self->access->checker->sink_was_restored,
            "guarantee 5: shard %u resumes from %" PRIu64 ", but its log was released up to %" PRIu64,
            database->shard, kept, database->released);
    return database->scenario->keeps_no_position ||
           error_set(&self->source.error, ERROR_SINK_BEHIND, "the slot is ahead; " RESCAN_REMEDY);
}

static enum source_event_kind begin_afresh(struct fake_source *self, struct source_event *event)
{
    struct database *database = self->database;
    self->position = database_heartbeat(database);
    if (self->access->superseded)
        return take_snapshot(self, event);
    if (self->start->has_gap) {
        REQUIRE(database->may_have_gap, "shard %u has a gap, though nothing was done to cause one",
                database->shard);
        world.tallies[SEEN_GAPS]++;
        checker_on_gap(self->access->checker, database->shard);
        database->is_inexact = true;
        database->released = self->position;
    }
    database->slot_made_at = self->position;
    database->has_lost_slot = database->has_told_gap = false;
    return take_snapshot(self, event);
}

static enum source_event_kind begin(struct fake_source *self, struct source_event *event)
{
    bool owes_scan = fake_catalog_owes_scan(&self->scan.catalog);
    if (!self->scan.catalog.tables[0].joining.joined || self->start->has_gap)
        return begin_afresh(self, event);
    if (self->settings.initial_scan == INITIAL_SCAN_ONLY && !owes_scan)
        return EVENT_END;
    REQUIRE(self->access->superseded || (!self->database->dropped && !self->database->has_told_gap),
            "guarantee 5: shard %u resumes, though it was dropped or has had a gap", self->database->shard);
    if (!check_history(self))
        return EVENT_ERROR;
    self->phase = PHASE_STREAMING;
    look(self, owes_scan || self->settings.rescan);
    return between_transactions(self, event);
}

static enum source_event_kind continue_scan(struct fake_source *self, struct source_event *event)
{
    enum source_event_kind kind = fake_scan_next(&self->scan, event);
    if (kind != EVENT_END)
        return kind;
    bool is_over = self->scan.slices == NULL;
    self->holds_resolved =
        fake_catalog_is_behind(&self->scan.catalog, database_state_at(self->database, self->position));
    self->phase = self->settings.initial_scan == INITIAL_SCAN_ONLY ? PHASE_EXPORTED : PHASE_STREAMING;
    /* Now and then the log gets a long turn. */
    if (!is_over && one_in(2))
        self->waiting_until_ns = world.now_ns + draw_scaled(MILLISECOND, 50 * MILLISECOND);
    return give_state(self, is_over, 0, event);
}

/* Being asked for an event shows that the last state is committed. */
static void confirm_joinings(const struct fake_source *self)
{
    for (unsigned table = 0; table < TABLES; table++) {
        const struct joining *joining = &self->scan.catalog.tables[table].joining;
        struct joining *known = &self->database->joinings[table];
        if (joining->joined && !known->joined)
            *known = *joining;
        REQUIRE(!joining->joined || self->database->is_inexact || joining->position == known->position,
                "shard %u: a state was used before it was committed", self->database->shard);
    }
}

static enum source_event_kind next_event(struct source *source, int64_t now_ns, struct source_event *event)
{
    (void)now_ns;
    struct fake_source *self = (struct fake_source *)source;
    confirm_joinings(self);
    if (world.now_ns < self->database->down_until_ns || self->restores != self->database->restores) {
        error_set(&source->error, ERROR_TRANSIENT, "the database is down");
        return EVENT_ERROR;
    }
    if (one_in(self->phase == PHASE_SCANNING ? 6 : 40))
        self->waiting_until_ns = world.now_ns + draw_scaled(10 * MICROSECOND, 20 * MILLISECOND);
    if (world.now_ns < self->waiting_until_ns)
        return EVENT_NONE;
    if (self->phase == PHASE_STREAMING)
        return self->in_transaction ? continue_transaction(self, event) : between_transactions(self, event);
    return self->phase == PHASE_UNOPENED   ? begin(self, event)
           : self->phase == PHASE_SCANNING ? continue_scan(self, event)
                                           : EVENT_END;
}

static void tend(struct source *source, int64_t now_ns)
{
    (void)source, (void)now_ns;
}

static void probe(struct source *source)
{
    ((struct fake_source *)source)->probe_asked = true;
}

static void release(struct source *source, uint64_t position)
{
    struct fake_source *self = (struct fake_source *)source;
    if (self->restores != self->database->restores || self->phase == PHASE_UNOPENED)
        return;
    NARRATE("shard %u: log released up to %" PRIu64, self->database->shard, position);
    self->database->released = GREATER(self->database->released, position);
    checker_on_released(self->access->checker, self->database->shard);
}

static int64_t prepare_sleep(struct source *source, struct wait_set *set)
{
    (void)set;
    const struct fake_source *self = (struct fake_source *)source;
    if (self->scan.slices != NULL && self->waiting_until_ns <= world.now_ns)
        return 100 * MICROSECOND;
    return (self->waiting_until_ns > world.now_ns ? self->waiting_until_ns : self->next_look_ns) -
           world.now_ns;
}

static void close_source(struct source *source)
{
    struct fake_source *self = (struct fake_source *)source;
    fake_scan_free(&self->scan);
    source_state_free(&self->state);
    for (unsigned table = 0; table < TABLES; table++)
        layout_free(&self->layouts[table]);
    buffer_free(&self->token);
    buffer_free(&self->old_row);
    buffer_free(&self->new_row);
    free(self);
}

static struct source *open_source(const char *url, const struct source_start *start, struct source_host *host)
{
    (void)host;
    struct fake_source *self = NEW(struct fake_source);
    self->source.next = next_event;
    self->source.tend = tend;
    self->source.probe = probe;
    self->source.release = release;
    self->source.prepare_sleep = prepare_sleep;
    self->source.close = close_source;
    self->access = (const struct source_access *)url;
    self->database = self->access->database;
    self->start = start;
    self->settings = start->settings;
    self->restores = self->database->restores;
    self->position = start->position;
    self->holds_resolved = start->owes_scan;
    VECTOR_COPY(self->scan.done, start->chunks);
    struct codec codec = codec_reader(buffer_slice(&start->catalog));
    fake_catalog_code(&codec, &self->scan.catalog);
    REQUIRE(start->catalog.length == 0 || codec_finished(&codec), "a catalog came back damaged");
    REQUIRE(start->catalog.length == 0 ||
                slice_equal(buffer_slice(&start->token), write_token(&self->token, start->position)),
            "a position came back with the token of another");
    NARRATE("shard %u: session starts at %" PRIu64, self->database->shard, self->position);
    return &self->source;
}

static bool drop(const char *url, const struct source_start *start, struct source_host *host,
                 struct error *error)
{
    (void)start, (void)host, (void)error;
    struct database *database = ((const struct source_access *)url)->database;
    REQUIRE(database->has_left || database->scenario->initial_scan == INITIAL_SCAN_ONLY,
            "the slot of shard %u is dropped, though the feed needs it", database->shard);
    *(database->has_left ? &database->has_lost_slot : &database->dropped) = true;
    world.tallies[SEEN_RELEASED_SLOTS] += database->has_left;
    return true;
}

const struct source_driver fake_source_driver = {.open = open_source, .drop = drop};
