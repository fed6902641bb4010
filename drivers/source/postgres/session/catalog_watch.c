#include "drivers/source/postgres/session/catalog_watch.h"

#include "drivers/source/postgres/catalog/private_columns.h"
#include "drivers/source/postgres/catalog/reconcile.h"
#include "drivers/source/postgres/log/commit_time.h"
#include "drivers/source/postgres/session/rule_changes.h"
#include "drivers/source/postgres/slot/publication.h"
#include "drivers/system/clock.h"

#define LOOK_INTERVAL_MIN_NS (100 * MILLISECOND)
#define LOOK_COST_FACTOR 30 /* looks take no more than this part of the time, however large the catalog */

void catalog_watch_init(struct catalog_watch *self, const char *publication, struct error *error)
{
    const struct source_start *start = self->start;
    self->has_begun = start->catalog.length > 0 || start->has_gap;
    self->is_after_gap = start->has_gap;
    self->must_read = true;
    self->set_aside_digest = start->set_aside_digest;
    VECTOR_COPY(self->chunks_done, start->chunks);
    if (stored_catalog_load(&self->stored, start, error))
        rule_changes_adopt(&self->stored, start, error);
    self->holds_resolved = start->owes_scan && !stored_catalog_owes_scan(&self->stored);
    publisher_init(&self->publisher, self->database, start, &self->stored, publication);
}

void catalog_watch_free(struct catalog_watch *self)
{
    checkup_free(&self->checkup);
    snapshot_request_close(&self->request);
    live_catalog_free(&self->pending.live);
    publisher_free(&self->publisher);
    stored_catalog_free(&self->stored);
    VECTOR_FREE(self->chunks_done);
}

static void reconcile_with(struct catalog_watch *self, const struct live_catalog *live, int64_t time,
                           struct reconciliation *result)
{
    const struct source_settings *settings = &self->start->settings;
    reconcile(result,
              &(struct reconcile_input){&self->stored, live, &self->publisher.selection, settings,
                                        &self->chunks_done, !self->has_begun, time < settings->cursor.wall,
                                        self->is_after_gap, self->is_scanning});
}

static bool owes_new_scan(const struct table *table)
{
    VECTOR_EACH (leaf, table->leaves)
        if (leaf->is_scanned && leaf->chunks == 0)
            return true;
    return table->owes_truncate;
}

static void mark_awaited_tables(struct catalog_watch *self, const struct reconciliation *trial)
{
    bool has_changed = !self->has_compared;
    VECTOR_EACH (table, self->stored.tables) {
        const struct table *next = stored_catalog_find(&trial->stored, table->schema, table->name);
        bool awaits_scan = next != NULL && owes_new_scan(next);
        has_changed |= awaits_scan != table->awaits_scan;
        table->awaits_scan = awaits_scan;
    }
    self->has_compared = true;
    self->must_store |= has_changed && (self->holds_resolved || stored_catalog_owes_scan(&self->stored));
}

/* While a scan runs, or its snapshot is awaited. */
static void compare_meanwhile(struct catalog_watch *self, const struct live_catalog *live)
{
    struct reconciliation trial;
    reconcile_with(self, live, database_now(self->database), &trial);
    if (self->is_scanning) {
        self->is_outdated = trial.story.length > 0 || trial.refusal.kind != ERROR_NONE;
        self->holds_resolved = false;
        VECTOR_EACH (table, trial.stored.tables)
            self->holds_resolved |= owes_new_scan(table);
    }
    mark_awaited_tables(self, &trial);
    reconciliation_free(&trial);
}

static void leave_pending(struct catalog_watch *self, struct live_catalog *live)
{
    struct reconciliation trial;
    int64_t now = database_now(self->database);
    reconcile_with(self, live, now, &trial);
    if (trial.differs) {
        relations_adopt_types(self->relations, &live->types, &self->stored);
        self->pending = (struct pending){
            .exists = true, .live = *live, .position = heartbeat_write(self->heartbeat), .time = now};
        *live = (struct live_catalog){0};
    } else if (self->relations->types.count == 0) {
        /* The two are equal in all that is stored, which the columns' types are not. */
        for (size_t index = 0; index < trial.stored.tables.count; index++)
            layout_copy_types(&self->stored.tables.items[index].layout,
                              &trial.stored.tables.items[index].layout);
        relations_adopt_types(self->relations, &live->types, &self->stored);
    }
    /* What an earlier session waited to scan may be gone. */
    self->must_store |= self->holds_resolved && !trial.differs;
    self->holds_resolved &= trial.differs;
    self->has_news &= trial.differs;
    mark_awaited_tables(self, &trial);
    reconciliation_free(&trial);
}

/* Returns whether the rest of a look may follow. */
static bool unpublish(struct catalog_watch *self, const struct live_catalog *live, bool *complete)
{
    struct publisher *publisher = &self->publisher;
    publisher_note_unfit(publisher, live);
    if (publisher_note_lapsed(publisher, live)) {
        self->must_store = true;
        return false;
    }
    if (!publisher->request.publication_is_own)
        return true;
    /* What is pending may be about to bring any table in. One that could not be unpublished yet goes on
     * harming the application, so no error may end the tries; and that policy's would. */
    return publisher_unpublish(publisher, live, self->pending.exists ? NULL : self->relations, complete) &&
           (*complete || self->start->settings.schema_change_policy != SCHEMA_CHANGE_STOP);
}

static bool set_aside_has_changed(const struct catalog_watch *self)
{
    struct aside_tables list = publisher_list_set_aside(&self->publisher);
    bool has_changed = aside_tables_digest(&list) != self->set_aside_digest;
    aside_tables_free(&list);
    return has_changed;
}

static void read_catalog(struct catalog_watch *self)
{
    struct database *database = self->database;
    struct publisher *publisher = &self->publisher;
    struct live_catalog live;
    struct text_list to_publish = {0};
    bool complete = true;
    uint64_t publication_version = self->stored.publication_version;
    /* The log lacks what an open transaction wrote to a table before it was published. Only a snapshot that
     * is asked for afterwards is sure to wait for that transaction. */
    bool may_publish = !snapshot_request_is_open(&self->request);
    bool sound = live_catalog_read_now(&live, database, publisher->request) &&
                 publisher_is_intact(publisher, &live) && publisher_send_generated(publisher, &live) &&
                 unpublish(self, &live, &complete) &&
                 (!complete || publisher_admit(publisher, &live, false, may_publish ? &to_publish : NULL));
    if (sound && to_publish.count > 0) {
        publisher_publish(publisher, &live, &to_publish, &complete);
        live_catalog_free(&live);
        sound = live_catalog_read_now(&live, database, publisher->request) &&
                publisher_is_intact(publisher, &live);
    }
    if (sound) {
        selection_note_exclusions(&publisher->selection, database, &self->stored, &live);
        self->must_store |= publisher_forget_troubles(publisher, &live);
        checkup_begin(&self->checkup, database, self->start, &self->stored, &live);
    }
    bool has_edited = self->stored.publication_version != publication_version;
    self->must_store |= has_edited || self->stored.rules.is_changed || self->stored.exclusions.is_changed;
    /* An earlier snapshot would show another publication. */
    if (has_edited && snapshot_request_is_open(&self->request)) {
        snapshot_request_close(&self->request);
        snapshot_request_send(&self->request, database);
    }
    self->must_read = !sound || !complete;
    self->must_store |= set_aside_has_changed(self);
    if (self->pending.exists)
        self->pending.is_stale = true;
    if (sound && (self->is_scanning || snapshot_request_is_open(&self->request)))
        compare_meanwhile(self, &live);
    else if (sound && !self->pending.exists)
        leave_pending(self, &live);
    text_list_free(&to_publish);
    live_catalog_free(&live);
}

bool catalog_watch_look(struct catalog_watch *self, int64_t now_ns, bool is_awaited)
{
    uint64_t fingerprint = live_catalog_fingerprint(self->database);
    self->must_read |= checkup_wants_turn(&self->checkup, &self->stored, now_ns);
    self->must_store |= checkup_collect(&self->checkup, &self->stored);
    if (fingerprint != self->fingerprint || self->must_read || now_ns >= self->publisher.next_warning_ns)
        read_catalog(self);
    self->fingerprint = fingerprint;
    self->has_news |= checkup_is_owed(&self->stored);
    bool is_current = !self->must_read && !self->pending.is_stale && !checkup_is_owed(&self->stored);
    int64_t finished_ns = clock_steady_ns();
    int64_t interval_ns = GREATER(self->start->settings.heartbeat_ns, LOOK_INTERVAL_MIN_NS);
    if (is_current || !is_awaited)
        interval_ns = GREATER(interval_ns, LOOK_COST_FACTOR * LESSER(finished_ns - now_ns, SECOND));
    self->next_look_ns = self->must_store ? 0 : finished_ns + interval_ns;
    return is_current;
}

void catalog_watch_look_soon(struct catalog_watch *self)
{
    self->next_look_ns = 0;
}

void catalog_watch_note_news(struct catalog_watch *self)
{
    self->has_news = true;
    if (!self->pending.exists) {
        self->must_read = true;
        catalog_watch_look_soon(self);
    }
}

void catalog_watch_note_change(struct catalog_watch *self)
{
    self->must_store = true;
}

static bool enter_snapshot(struct catalog_watch *self, struct scan *scan,
                           const struct exported_snapshot *snapshot)
{
    struct database *database = self->database;
    struct pending *pending = &self->pending;
    scan_open(scan, database, snapshot->name, &self->start->settings, self->publisher.lock_timeout_ns);
    live_catalog_free(&pending->live);
    *pending = (struct pending){
        .exists = true, .position = snapshot->position, .has_snapshot = true, .time = database_now(database)};
    return live_catalog_read(&pending->live, database, scan->workers[0].connection, self->publisher.request);
}

static struct span_set memberships_of(const struct live_catalog *live)
{
    struct span_set memberships = {0};
    VECTOR_EACH (live_table, live->tables)
        span_set_add(&memberships,
                     span_of(live_table->table.membership, (uint64_t)live_table->table.membership + 1));
    return memberships;
}

/* As in read_catalog, but the DBA cannot be kept from publishing. Such a table joins at the next snapshot. */
static void defer_new_members(struct live_catalog *live, const struct span_set *earlier)
{
    VECTOR_EACH (live_table, live->tables) {
        uint64_t membership = live_table->table.membership;
        if (!span_set_covers(earlier, span_of(membership, membership + 1)))
            live_table->table.membership = 0;
    }
}

bool catalog_watch_make_slot(struct catalog_watch *self, struct scan *scan)
{
    struct live_catalog *live = &self->pending.live;
    struct exported_snapshot snapshot = {0};
    bool is_own = self->publisher.request.publication_is_own;
    bool made = is_own || live_catalog_read_now(live, self->database, self->publisher.request);
    struct span_set memberships = memberships_of(live);
    made = made && slot_create(self->database, &snapshot) && enter_snapshot(self, scan, &snapshot);
    if (!is_own)
        defer_new_members(live, &memberships);
    VECTOR_FREE(memberships);
    PQfinish(snapshot.exporter);
    return made;
}

static void enter_requested_snapshot(struct catalog_watch *self, struct scan *scan)
{
    struct live_catalog *live = &self->pending.live;
    struct span_set memberships = memberships_of(live);
    if (enter_snapshot(self, scan, &self->request.snapshot) && publisher_is_intact(&self->publisher, live))
        heartbeat_write(self->heartbeat);
    if (!self->publisher.request.publication_is_own)
        defer_new_members(live, &memberships);
    VECTOR_FREE(memberships);
}

/* The hold is stored first. If the server refuses the scan a slot or a connection, each retry reads the log a
 * little further, and RESOLVED would follow it past the change. A feed cannot reach its end_time while
 * RESOLVED waits, so it holds only once a try has failed. */
static void ask_for_snapshot(struct catalog_watch *self)
{
    const struct source_start *start = self->start;
    bool must_hold =
        start->settings.slice_ns != 0 || (start->settings.end_time != NEVER && start->failures > 0);
    if (self->holds_resolved || !must_hold)
        snapshot_request_send(&self->request, self->database);
    else
        self->holds_resolved = self->must_store = true;
}

static void await_snapshot(struct catalog_watch *self, struct scan *scan, uint64_t position)
{
    struct snapshot_request *request = &self->request;
    if (snapshot_request_poll(request, self->database)) {
        /* A snapshot that lacks a transaction which was given would undo it. */
        bool is_behind = request->snapshot.position < position;
        if (!is_behind)
            enter_requested_snapshot(self, scan);
        snapshot_request_close(request);
        if (is_behind)
            snapshot_request_send(request, self->database);
    } else if (request->has_waited && self->start->settings.slice_ns != 0) {
        self->must_store |= !self->holds_resolved;
        self->holds_resolved = true;
        self->pending.position = GREATER(self->pending.position, request->earliest);
    }
}

static void adopt(struct catalog_watch *self, struct reconciliation *result)
{
    /* Not always at once: a catalog that never rests would leave no moment without something pending. */
    if (self->pending.has_snapshot || self->pending.is_stale || self->has_news)
        catalog_watch_look_soon(self);
    stored_catalog_free(&self->stored);
    self->stored = result->stored;
    result->stored = (struct stored_catalog){0};
    if (result->story.length > 0)
        database_notice(self->database, false, "%s", buffer_text(&result->story));
    publisher_end_pending(&self->publisher);
    if (!self->pending.is_stale)
        publisher_note_unfit(&self->publisher, &self->pending.live);
    if (self->pending.has_snapshot)
        relations_adopt_types(self->relations, &self->pending.live.types, &self->stored);
    else
        relations_refresh(self->relations, &self->stored);
    live_catalog_free(&self->pending.live);
    self->pending = (struct pending){0};
    self->has_begun = self->has_compared = self->must_read = self->must_store = true;
    self->owes_layouts = self->start->settings.needs_layouts;
    self->has_news = checkup_is_owed(&self->stored);
    self->is_after_gap = self->holds_resolved = false;
}

bool catalog_watch_apply(struct catalog_watch *self, struct scan *scan, uint64_t position)
{
    INVARIANT(self->pending.exists);
    if (snapshot_request_is_open(&self->request)) {
        await_snapshot(self, scan, position);
        return false;
    }
    struct reconciliation result;
    publisher_correct_pending(&self->publisher, &self->pending.live);
    /* The rules may have caught more columns since it was read. */
    VECTOR_EACH (live_table, self->pending.live.tables)
        private_columns_treat(&self->stored.rules, live_table);
    reconcile_with(self, &self->pending.live, self->pending.time, &result);
    if (result.refusal.kind != ERROR_NONE)
        *self->database->error = result.refusal;
    else if (!result.needs_snapshot || self->pending.has_snapshot)
        adopt(self, &result);
    else
        ask_for_snapshot(self);
    reconciliation_free(&result);
    return !self->pending.exists;
}

bool catalog_watch_finish_table(struct catalog_watch *self, struct table *table)
{
    if ((table->truncate_chunk == 0 && !table_owes_rows(table)) || table->lacks_rows ||
        table_chunks_left(table, &self->chunks_done) > 0)
        return false;
    table_forget_scan(table);
    table->holds_log = false;
    self->must_read = true; /* it may have changed meanwhile */
    if (table->standing == TABLE_ENDING) {
        table->standing = TABLE_ENDED;
        catalog_watch_look_soon(self); /* to unpublish it, also if the run is about to end */
    }
    self->must_store = true;
    return true;
}

void catalog_watch_end_scan(struct catalog_watch *self)
{
    VECTOR_EACH (table, self->stored.tables)
        if (table->lacks_rows)
            table_forget_scan(table);
    self->is_scanning = self->is_outdated = false;
    self->must_read = true;
    catalog_watch_look_soon(self);
}

void catalog_watch_describe(struct catalog_watch *self, struct source_state *state)
{
    if (state->position >= self->stored.ceiling_position)
        commit_times_forget_ceiling(&self->stored);
    stored_catalog_describe(&self->stored, state);
    state->has_layouts = self->owes_layouts;
    self->owes_layouts = false;
    VECTOR_EACH (table, self->stored.tables)
        if (state->has_layouts && table->standing == TABLE_ACTIVE)
            layout_list_add(&state->layouts, &table->layout);
    state->scanning |= self->holds_resolved;
    state->names_incomplete = state->scanning && self->has_compared;
    VECTOR_EACH (table, self->stored.tables) {
        state->chunks_owed += table_chunks_left(table, &self->chunks_done);
        table_outline_scan(table, &state->outline);
    }
    state->set_aside = publisher_list_set_aside(&self->publisher);
    self->set_aside_digest = aside_tables_digest(&state->set_aside);
    self->must_store = self->stored.rules.is_changed = self->stored.exclusions.is_changed = false;
}
