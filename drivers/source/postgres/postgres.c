#include "drivers/source/postgres/postgres.h"

#include "drivers/source/postgres/inspector/inspector.h"
#include "drivers/source/postgres/session/session.h"
#include "drivers/system/clock.h"

#define CLOSE_PATIENCE_NS (3 * SECOND)

static bool owes_a_scan(struct stored_catalog *stored)
{
    struct source_state state = {0};
    stored_catalog_describe(stored, &state);
    bool scanning = state.scanning;
    source_state_free(&state);
    return scanning;
}

static enum source_event_kind finish_scan(struct session *self, struct source_event *event)
{
    scan_close(&self->scan);
    VECTOR_EACH (table, self->stored.tables) {
        table_forget_scan(table);
        if (table->standing == TABLE_ENDING)
            table->standing = TABLE_ENDED;
    }
    VECTOR_FREE(self->chunks_done);
    session_give_state(self, true, 0, event);
    bool is_exported = self->start->settings.initial_scan == INITIAL_SCAN_ONLY && !self->state.scanning;
    self->phase = is_exported ? SESSION_EXPORTED : SESSION_STREAMING;
    return EVENT_STATE;
}

static enum source_event_kind begin(struct session *self, struct source_event *event)
{
    const struct source_settings *settings = &self->start->settings;
    if (self->has_begun && settings->initial_scan == INITIAL_SCAN_ONLY && !settings->rescan &&
        !owes_a_scan(&self->stored))
        return EVENT_END;
    self->phase = SESSION_STREAMING;
    if (!session_open(self))
        return EVENT_ERROR;
    /* A new slot starts at its own snapshot, so there is no log to read first. Otherwise the relay gets a
     * turn, so that its probe is in the log before a batch is cut from it. */
    return self->pending.exists ? session_apply_pending(self, event) : EVENT_NONE;
}

static enum source_event_kind postgres_next(struct source *source, int64_t now_ns, struct source_event *event)
{
    struct session *self = (struct session *)source;
    enum source_event_kind kind = EVENT_END;
    if (source->error.kind != ERROR_NONE)
        return EVENT_ERROR;
    if (self->phase == SESSION_STREAMING)
        kind = session_next_in_log(self, now_ns, event);
    else if (self->phase == SESSION_UNOPENED)
        kind = begin(self, event);
    else if (self->phase == SESSION_SCANNING && (kind = scan_next(&self->scan, event)) == EVENT_END)
        kind = finish_scan(self, event);
    return source->error.kind != ERROR_NONE ? EVENT_ERROR : kind;
}

static void postgres_tend(struct source *source, int64_t now_ns)
{
    struct session *self = (struct session *)source;
    replication_keep_alive(&self->replication, now_ns);
    batch_tend(&self->batch, now_ns);
}

static void postgres_probe(struct source *source)
{
    struct session *self = (struct session *)source;
    self->probe = PROBE_ASKED;
    self->next_look_ns = 0;
}

static void postgres_release(struct source *source, uint64_t position)
{
    struct session *self = (struct session *)source;
    /* After a gap, a position that is not read yet is one of the old log. */
    if (position <= self->position)
        replication_confirm(&self->replication, position);
}

static int64_t postgres_prepare_sleep(struct source *source, struct wait_set *set)
{
    struct session *self = (struct session *)source;
    if (self->phase == SESSION_SCANNING) {
        scan_prepare_sleep(&self->scan, set);
        return NEVER;
    }
    int64_t sleep_ns = self->batch.state == BATCH_CLOSED ? replication_prepare_sleep(&self->replication, set)
                                                         : batch_prepare_sleep(&self->batch, set);
    int64_t until_chores_ns = LESSER(self->next_look_ns, self->next_heartbeat_ns) - clock_steady_ns();
    return self->in_transaction ? sleep_ns : LESSER(sleep_ns, until_chores_ns);
}

static void postgres_close(struct source *source)
{
    struct session *self = (struct session *)source;
    self->give_up_ns = clock_steady_ns() + CLOSE_PATIENCE_NS;
    scan_close(&self->scan);
    session_close_log(self);
    database_close(&self->database);
    relations_free(&self->relations);
    live_catalog_free(&self->pending.live);
    selection_free(&self->selection);
    stored_catalog_free(&self->stored);
    source_state_free(&self->state);
    VECTOR_FREE(self->chunks_done);
    free(self->options.publication);
    free(self);
}

static bool keep_waiting(struct source_host *host)
{
    struct session *self = (struct session *)((char *)host - offsetof(struct session, host));
    int64_t now_ns = clock_steady_ns();
    postgres_tend(&self->source, now_ns);
    bool is_wanted = self->relay->keep_waiting(self->relay);
    self->was_stopped |= !is_wanted;
    return is_wanted && now_ns < self->give_up_ns;
}

static void pass_notice_on(struct source_host *host, bool warning, const char *text)
{
    struct session *self = (struct session *)((char *)host - offsetof(struct session, host));
    self->relay->notice(self->relay, warning, text);
}

static struct source *postgres_open(const char *url, const struct source_start *start,
                                    struct source_host *host)
{
    struct session *self = NEW(struct session);
    self->source = (struct source){
        .next = postgres_next,
        .tend = postgres_tend,
        .probe = postgres_probe,
        .release = postgres_release,
        .prepare_sleep = postgres_prepare_sleep,
        .close = postgres_close,
    };
    self->host = (struct source_host){keep_waiting, pass_notice_on};
    self->relay = host;
    self->url = url;
    self->start = start;
    self->position = start->position;
    self->replication.confirmed = history_releasable(start);
    self->is_after_gap = start->has_gap;
    self->has_begun = start->catalog.length > 0 || start->has_gap;
    self->next_warning_ns = self->give_up_ns = NEVER;
    VECTOR_COPY(self->chunks_done, start->chunks);
    option_fill(postgres_option_table, &start->settings.options, &self->options, &self->source.error);
    stored_catalog_load(&self->stored, start, &self->source.error);
    return &self->source;
}

static bool postgres_check(const char *url, const struct source_start *start, struct source_host *host,
                           struct error *error)
{
    struct source *source = postgres_open(url, start, host);
    bool sound = session_check((struct session *)source);
    *error = source->error;
    postgres_close(source);
    return sound;
}

/* Against another database it would find nothing to drop, and the real slot would go on filling a disk. */
static bool check_identity(struct database *database, const struct stored_catalog *stored)
{
    PGresult *result = database_query(
        database, database->catalog,
        "SELECT system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()), "
        "EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '%s' AND database = "
        "current_database()) FROM pg_control_system()",
        database->held_name);
    if (result != NULL && stored->database_oid != 0 && !result_flag(result, 0, 2) &&
        (result_number(result, 0, 0) != stored->system_identifier ||
         result_number(result, 0, 1) != stored->database_oid))
        error_set(database->error, ERROR_FATAL,
                  "this is not the database that the feed read; give the URL that was given to run");
    PQclear(result);
    return !database_failed(database);
}

static bool postgres_drop(const char *url, const struct source_start *start, struct source_host *host,
                          struct error *error)
{
    struct stored_catalog stored;
    struct database database = {0};
    bool dropped = stored_catalog_load(&stored, start, error) &&
                   database_open(&database, url, start, host, error) && check_identity(&database, &stored) &&
                   holds_release(&database);
    database_close(&database);
    stored_catalog_free(&stored);
    return dropped;
}

static bool postgres_list_holds(const char *url, struct source_host *host, struct source_holds *holds,
                                struct error *error)
{
    struct database database;
    *holds = (struct source_holds){0};
    bool listed =
        database_open(&database, url, &(struct source_start){0}, host, error) && holds_list(&database, holds);
    database_close(&database);
    return listed;
}

const struct source_driver postgres_driver = {
    .title = "PostgreSQL",
    .schemes = {"postgres://", "postgresql://"},
    .example_url = "postgres://localhost/shop",
    .options = postgres_option_table,
    .check_url = connection_check_url,
    .check = postgres_check,
    .open = postgres_open,
    .drop = postgres_drop,
    .list_holds = postgres_list_holds,
    .inspect = inspector_open,
};
