/* How a session starts: checks, and then a new slot or the old one. */
#include "drivers/source/postgres/session/session.h"
#include "drivers/system/clock.h"

#define CLEAN_UP_PATIENCE_NS (10 * SECOND)

static bool check_publication(struct session *self, const struct live_catalog *live)
{
    if (self->request.publication_is_own || (live->publication_version != 0 && live->publishes_all_kinds))
        return true;
    char *name = sql_identifier(self->request.publication);
    if (live->publication_version == 0)
        error_set(&self->source.error, ERROR_FATAL,
                  "there is no publication %s; have it made, with the tables to take: CREATE PUBLICATION %s "
                  "FOR TABLE ... "
                  "WITH (publish_via_partition_root);",
                  name, name);
    else
        error_set(&self->source.error, ERROR_FATAL,
                  "the publication %s leaves some kinds of change out; run: ALTER PUBLICATION %s SET "
                  "(publish = 'insert, "
                  "update, delete, truncate');",
                  name, name);
    free(name);
    return false;
}

static bool connect_to_database(struct session *self)
{
    return database_open(&self->database, self->url, self->start, &self->host, &self->source.error);
}

static bool examine(struct session *self, struct live_catalog *live, struct server *server)
{
    const struct source_settings *settings = &self->start->settings;
    struct database *database = &self->database;
    bool is_own = self->options.publication == NULL;
    self->request =
        (struct catalog_request){.publication = is_own ? database->held_name : self->options.publication,
                                 .publication_is_own = is_own,
                                 .diff = settings->diff,
                                 .takes_all = settings->tables.count == 0,
                                 .excluded = settings->excluded.count};
    if (!server_check(database, &self->request, !self->has_begun, server) ||
        !live_catalog_read_now(live, database, self->request) ||
        !selection_resolve(&self->selection, database, self->start, &self->stored, live, !is_own))
        return false;
    return self->has_begun || (source_check_bounds(settings, server->now, &self->source.error) &&
                               session_refuse_standby_role(self) && check_publication(self, live) &&
                               session_admit_tables(self, live, true, NULL));
}

bool session_check(struct session *self)
{
    if (!connect_to_database(self))
        return false;
    struct live_catalog live = {0};
    struct server server;
    /* A source that passes names them when it opens. One that does not may lack the room that they take. */
    if (!examine(self, &live, &server) && self->source.error.kind == ERROR_FATAL)
        holds_warn_of_idle(&self->database, self->start);
    live_catalog_free(&live);
    return !database_failed(&self->database);
}

/* A table that is no longer asked for stops at once, not when the log catches up. */
static void retire_tables(struct session *self)
{
    VECTOR_EACH (table, self->stored.tables)
        if (table->standing == TABLE_ACTIVE && !selection_covers(&self->selection, table)) {
            table->standing = TABLE_RETIRED;
            table_forget_scan(table);
            self->must_store = true;
            char *text = text_format("table %s leaves the feed; its files stay as they are", table->sql_name);
            self->relay->notice(self->relay, false, text);
            free(text);
        }
}

static void mark_all_for_rescan(struct session *self)
{
    VECTOR_EACH (table, self->stored.tables)
        table->membership = 0;
    self->must_store = true;
}

/* The publication comes first: a slot cannot read a log that is older than its publication. */
static bool publish_tables(struct session *self)
{
    if (!self->request.publication_is_own)
        return true;
    bool complete = false;
    publication_create(&self->database);
    publication_record_sink(&self->database, self->start->sink);
    while (!complete && !database_failed(&self->database)) {
        struct live_catalog live;
        struct text_list names = {0};
        complete = true;
        if (live_catalog_read_now(&live, &self->database, self->request) &&
            session_admit_tables(self, &live, !self->has_begun, &names))
            publication_alter(&self->database, "ADD", &names, &complete);
        if (!complete)
            self->relay->notice(self->relay, true, "waiting for a lock on a table, to publish it");
        text_list_free(&names);
        live_catalog_free(&live);
    }
    return !database_failed(&self->database);
}

/* Goes on through a stop, but not for ever. */
struct clean_up_host {
    struct source_host host;
    int64_t deadline_ns;
};

static bool has_time_left(struct source_host *host)
{
    return clock_steady_ns() < ((struct clean_up_host *)host)->deadline_ns;
}

/* On a connection of its own, since the session's may be in the middle of something. */
static void leave_nothing_behind(struct session *self)
{
    struct clean_up_host waits = {{has_time_left, NULL}, clock_steady_ns() + CLEAN_UP_PATIENCE_NS};
    struct error ignored = {0};
    struct database database;
    scan_close(&self->scan);
    database_close(&self->database);
    if (database_open(&database, self->url, self->start, &waits.host, &ignored))
        holds_release(&database);
    database_close(&database);
}

static bool start_afresh(struct session *self, const struct live_catalog *live, const struct server *server)
{
    struct stored_catalog *stored = &self->stored;
    stored->system_identifier = server->system_identifier;
    stored->timeline = server->timeline;
    stored->database_oid = server->database_oid;
    free(stored->publication);
    stored->publication = text_copy(self->request.publication_is_own ? "" : self->request.publication);
    session_forget_ceiling(self);
    retire_tables(self);
    mark_all_for_rescan(self);
    if (!check_publication(self, live) || !session_admit_tables(self, live, !self->has_begun, NULL))
        return false;
    if (!holds_release(&self->database) || !publish_tables(self) ||
        !session_survey_in_snapshot(self, false) ||
        (!self->has_begun &&
         !source_check_bounds(&self->start->settings, self->pending.time, &self->source.error))) {
        leave_nothing_behind(self);
        return false;
    }
    stored->publication_version = self->pending.live.publication_version;
    self->position = self->pending.position;
    self->replication.confirmed = 0; /* it was of the old slot, and maybe of another server */
    self->must_store = false;
    return true;
}

static bool resume(struct session *self, const struct live_catalog *live, const struct server *server)
{
    struct stored_catalog *stored = &self->stored;
    if (!session_check_slot(self, server))
        return false;
    retire_tables(self);
    if (!session_publication_is_intact(self, live) || !session_prove_history(self))
        return false;
    /* A promoted standby has all that the feed read, but maybe not all the log that a ceiling was set for. */
    self->must_store |= stored->timeline != server->timeline || stored->ceiling_position > server->log_end;
    stored->timeline = server->timeline;
    stored->ceiling_position = LESSER(stored->ceiling_position, server->log_end);
    if (self->start->settings.rescan)
        mark_all_for_rescan(self);
    /* The last session's reader may have gone only since the first try. */
    return slot_end_leftovers(&self->database) &&
           (!self->request.publication_is_own || publication_record_sink(&self->database, self->start->sink));
}

bool session_open(struct session *self)
{
    struct live_catalog live = {0};
    struct server server = {0};
    bool is_resumed = self->has_begun && !self->start->has_gap;
    if (connect_to_database(self) && slot_end_leftovers(&self->database) && !self->has_begun)
        holds_warn_of_idle(&self->database, self->start);
    bool opened = examine(self, &live, &server) &&
                  (is_resumed ? resume(self, &live, &server) : start_afresh(self, &live, &server));
    self->server_now = server.now;
    live_catalog_free(&live);
    self->relations.database = &self->database;
    relations_refresh(&self->relations, &self->stored);
    self->must_survey = true;
    return opened;
}
