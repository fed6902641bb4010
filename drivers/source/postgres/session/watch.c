/* Keeps what the feed knows in step with the catalog. */
#include "drivers/source/postgres/session/session.h"
#include "drivers/system/clock.h"

#define FINDINGS_SHOWN_MAX (6 * KIB)
#define WARNING_INTERVAL_NS (600 * SECOND)
#define LOOK_INTERVAL_MIN_NS (100 * MILLISECOND)
#define LOOK_COST_FACTOR 30 /* looks take no more than this part of the time, however large the catalog */

static struct table *active_twin(const struct session *self, const struct live_table *live_table)
{
    struct table *table =
        stored_catalog_find(&self->stored, live_table->table.schema, live_table->table.name);
    return table != NULL && table->standing == TABLE_ACTIVE && table->oid == live_table->table.oid &&
                   live_table->is_candidate
               ? table
               : NULL;
}

struct findings {
    struct buffer text;
    size_t left_out;
};

static void add_findings(struct findings *findings, const struct live_table *live_table, const char *prefix)
{
    if (findings->text.length > FINDINGS_SHOWN_MAX) {
        findings->left_out++;
        return;
    }
    buffer_append_text(&findings->text, prefix);
    buffer_append(&findings->text, live_table->findings.data, live_table->findings.length);
}

static const char *finish_findings(struct findings *findings)
{
    if (findings->left_out > 0)
        buffer_printf(&findings->text, "%zu more tables have findings; they are shown once these are mended",
                      findings->left_out);
    return buffer_text(&findings->text);
}

static void warn_now_and_then(struct session *self, const char *text)
{
    uint64_t hash = bytes_hash(text, strlen(text), 0);
    int64_t now_ns = clock_steady_ns();
    if (text[0] != '\0' && (hash != self->warnings_hash || now_ns >= self->next_warning_ns))
        self->relay->notice(self->relay, true, text);
    if (hash != self->warnings_hash || now_ns >= self->next_warning_ns)
        self->next_warning_ns = text[0] != '\0' ? now_ns + WARNING_INTERVAL_NS : NEVER;
    self->warnings_hash = hash;
}

bool session_admit_tables(struct session *self, const struct live_catalog *live, bool strictly,
                          struct text_list *to_publish)
{
    struct findings errors = {0};
    struct findings warnings = {0};
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = active_twin(self, live_table);
        bool is_flowing = table != NULL && table->membership != 0;
        if (table == NULL && !selection_wants(&self->selection, live_table))
            continue;
        if ((is_flowing ? live_table->obstacles & OBSTACLE_STREAM : live_table->obstacles) != 0) {
            bool is_required = strictly || table != NULL || self->selection.included.count > 0;
            add_findings(is_required ? &errors : &warnings, live_table,
                         is_required ? "" : "left out of the feed: ");
        } else if (to_publish != NULL && live_table->table.membership == 0) {
            text_list_add(to_publish, live_table->table.sql_name);
        }
    }
    if (errors.text.length > 0)
        error_set(&self->source.error, ERROR_FATAL, "%s", finish_findings(&errors));
    else
        warn_now_and_then(self, finish_findings(&warnings));
    buffer_free(&errors.text);
    buffer_free(&warnings.text);
    return !database_failed(&self->database);
}

bool session_publication_is_intact(struct session *self, const struct live_catalog *live)
{
    struct error *gap = &self->source.error;
    const char *name = self->request.publication;
    const char *stored = self->stored.publication;
    if (strcmp(stored, self->request.publication_is_own ? "" : name) != 0)
        return error_set(gap, session_mismatch_kind(self),
                         "the feed began with %s%s; keep to that, or " RESCAN_REMEDY,
                         stored[0] != '\0' ? "--with publication=" : "a publication of its own", stored);
    if (live->publication_version != self->stored.publication_version)
        return error_set(gap, ERROR_GAP, "the publication %s was %s, so changes may be lost; " RESCAN_REMEDY,
                         name, live->publication_version == 0 ? "dropped" : "edited");
    VECTOR_EACH (live_table, live->tables) {
        const struct table *table = active_twin(self, live_table);
        if (table != NULL && table->membership != 0 && table->membership != live_table->table.membership)
            return error_set(gap, ERROR_GAP,
                             "the publication %s was edited: table %s was taken out of it, so changes may be "
                             "lost; " RESCAN_REMEDY,
                             name, table->sql_name);
    }
    return true;
}

/* A table that lost its key must leave the publication, or the application's UPDATEs fail. The gap that this
 * makes is stored first. Returns whether there is such a gap to store. */
static bool note_lapsed_tables(struct session *self, const struct live_catalog *live)
{
    bool found = false;
    VECTOR_EACH (live_table, live->tables) {
        struct table *table = active_twin(self, live_table);
        if (table != NULL && table->membership != 0 && (live_table->obstacles & OBSTACLE_UPDATES) != 0) {
            table->membership = 0;
            found = self->must_store = true;
        }
    }
    return found;
}

/* A table that the feed still has, or is about to, stays until its end is stored: it may yet get its name
 * back, and would then have a gap. */
static bool unpublish_tables(struct session *self, const struct live_catalog *live, bool *complete)
{
    struct text_list names = {0};
    VECTOR_EACH (live_table, live->tables) {
        bool is_wanted = self->pending.exists ||
                         relations_table(&self->relations, live_table->table.oid) != NULL ||
                         (selection_wants(&self->selection, live_table) && live_table->is_candidate);
        if (live_table->is_listed && (!is_wanted || (live_table->obstacles & OBSTACLE_UPDATES) != 0))
            text_list_add(&names, live_table->table.sql_name);
    }
    publication_alter(&self->database, "DROP", &names, complete);
    text_list_free(&names);
    return !database_failed(&self->database);
}

static void reconcile_with(struct session *self, const struct live_catalog *live, int64_t time,
                           struct reconciliation *result)
{
    const struct source_settings *settings = &self->start->settings;
    reconcile(result,
              &(struct reconcile_input){&self->stored, live, &self->selection, settings, &self->chunks_done,
                                        !self->has_begun, time < settings->cursor.wall, self->is_after_gap});
}

uint64_t session_heartbeat(struct session *self)
{
    PGresult *result = database_query(
        &self->database, self->database.catalog,
        "SELECT pg_logical_emit_message(true, 'tidemark', ''), (SELECT greatest(pg_current_wal_lsn() "
        "- restart_lsn, 0) FROM pg_replication_slots WHERE slot_name = '%s'), " NOW_SQL
        ", current_setting('synchronous_standby_names')",
        self->database.held_name);
    uint64_t position = result_lsn(result, 0, 0);
    self->source.retained_bytes = result_number(result, 0, 1);
    self->next_heartbeat_ns = clock_steady_ns() + self->start->settings.heartbeat_ns;
    if (result != NULL) {
        self->server_now = (int64_t)result_number(result, 0, 2);
        session_warn_of_standby_role(self, PQgetvalue(result, 0, 3));
    }
    PQclear(result);
    return position;
}

/* The relations take the survey's types, so that changes still in the log are read with the newest. */
static void adopt_types(struct session *self, struct live_catalog *live)
{
    types_free(&self->relations.types);
    self->relations.types = live->types;
    live->types = (struct types){0};
    relations_refresh(&self->relations, &self->stored);
}

static void leave_pending(struct session *self, struct live_catalog *live)
{
    struct reconciliation trial;
    int64_t now = database_now(&self->database);
    reconcile_with(self, live, now, &trial);
    if (trial.differs) {
        adopt_types(self, live);
        self->pending =
            (struct pending){.exists = true, .live = *live, .position = session_heartbeat(self), .time = now};
        *live = (struct live_catalog){0};
    } else if (self->relations.types.count == 0) {
        adopt_types(self, live);
    }
    self->has_witnessed &= trial.differs;
    reconciliation_free(&trial);
}

static void survey_catalog(struct session *self)
{
    struct database *database = &self->database;
    struct live_catalog live;
    struct text_list to_publish = {0};
    bool is_own = self->request.publication_is_own;
    bool complete = true;
    bool sound = live_catalog_read_now(&live, database, self->request) &&
                 session_publication_is_intact(self, &live) &&
                 (!is_own || (!note_lapsed_tables(self, &live) && unpublish_tables(self, &live, &complete)));
    /* A table that could not be unpublished yet goes on harming the application, so no error ends the tries.
     */
    sound = sound && complete && session_admit_tables(self, &live, false, &to_publish);
    if (sound && to_publish.count > 0) {
        live_catalog_free(&live);
        sound = publication_alter(database, "ADD", &to_publish, &complete) &&
                live_catalog_read_now(&live, database, self->request) &&
                session_publication_is_intact(self, &live);
    }
    self->must_survey = !sound || !complete;
    if (sound && !self->pending.exists)
        leave_pending(self, &live);
    else if (sound)
        self->pending.is_stale = true;
    text_list_free(&to_publish);
    live_catalog_free(&live);
}

void session_look(struct session *self, int64_t now_ns)
{
    uint64_t fingerprint = live_catalog_fingerprint(&self->database);
    if (fingerprint != self->fingerprint || self->must_survey || now_ns >= self->next_warning_ns)
        survey_catalog(self);
    self->fingerprint = fingerprint;
    int64_t finished_ns = clock_steady_ns();
    int64_t interval_ns = GREATER(self->start->settings.heartbeat_ns, LOOK_INTERVAL_MIN_NS);
    self->next_look_ns =
        self->must_store
            ? 0
            : finished_ns + GREATER(interval_ns, LOOK_COST_FACTOR * LESSER(finished_ns - now_ns, SECOND));
    if (self->probe == PROBE_ASKED && !self->must_survey && !self->pending.is_stale)
        self->probe = PROBE_LOOKED;
    else if (self->probe == PROBE_ASKED)
        self->next_look_ns = LESSER(self->next_look_ns, finished_ns + interval_ns);
}

bool session_survey_in_snapshot(struct session *self, bool temporary_slot)
{
    struct database *database = &self->database;
    struct pending *pending = &self->pending;
    struct exported_snapshot snapshot;
    if (slot_create(database, temporary_slot, &snapshot))
        scan_open(&self->scan, database, snapshot.name, self->start->settings.scan_connections);
    PQfinish(snapshot.exporter);
    live_catalog_free(&pending->live);
    *pending = (struct pending){
        .exists = true, .position = snapshot.position, .has_snapshot = true, .time = database_now(database)};
    return live_catalog_read(&pending->live, database, self->scan.workers[0].connection, self->request);
}

enum source_event_kind session_give_state(struct session *self, bool ticks, int64_t time,
                                          struct source_event *event)
{
    source_state_free(&self->state);
    self->state = (struct source_state){.ticks = ticks, .time = time, .position = self->position};
    if (self->position >= self->stored.ceiling_position)
        session_forget_ceiling(self);
    stored_catalog_describe(&self->stored, &self->state);
    self->must_store = false;
    event->state = &self->state;
    return EVENT_STATE;
}

static enum source_event_kind adopt(struct session *self, struct reconciliation *result,
                                    struct source_event *event)
{
    int64_t time = self->pending.time;
    /* Not always at once: a catalog that never rests would leave no moment without something pending. */
    if (self->pending.has_snapshot || self->pending.is_stale || self->has_witnessed)
        self->next_look_ns = 0;
    stored_catalog_free(&self->stored);
    self->stored = result->stored;
    result->stored = (struct stored_catalog){0};
    if (result->story.length > 0)
        self->relay->notice(self->relay, false, buffer_text(&result->story));
    if (self->pending.has_snapshot)
        adopt_types(self, &self->pending.live);
    relations_refresh(&self->relations, &self->stored);
    live_catalog_free(&self->pending.live);
    self->pending = (struct pending){0};
    self->has_begun = self->must_survey = true;
    self->has_witnessed = self->is_after_gap = false;

    uint64_t chunks =
        scan_plan(&self->scan, &self->stored, &self->chunks_done, self->start->settings.chunk_bytes);
    session_give_state(self, true, time, event);
    self->state.chunks_owed = chunks;
    if (self->state.scanning || self->start->settings.initial_scan == INITIAL_SCAN_ONLY)
        self->phase = SESSION_SCANNING;
    else
        scan_close(&self->scan);
    return EVENT_STATE;
}

enum source_event_kind session_apply_pending(struct session *self, struct source_event *event)
{
    struct reconciliation result;
    enum source_event_kind kind = EVENT_NONE;
    reconcile_with(self, &self->pending.live, self->pending.time, &result);
    if (result.refusal.kind != ERROR_NONE)
        self->source.error = result.refusal;
    else if (!result.needs_snapshot || self->pending.has_snapshot)
        kind = adopt(self, &result, event);
    else if (session_survey_in_snapshot(self, true) &&
             session_publication_is_intact(self, &self->pending.live))
        session_heartbeat(self);
    reconciliation_free(&result);
    return kind;
}
