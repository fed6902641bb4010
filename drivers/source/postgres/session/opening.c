#include "drivers/source/postgres/session/opening.h"

#include "drivers/source/postgres/catalog/generated.h"
#include "drivers/source/postgres/connection/standby_role.h"
#include "drivers/source/postgres/log/commit_time.h"
#include "drivers/source/postgres/log/history.h"
#include "drivers/source/postgres/session/rule_changes.h"
#include "drivers/source/postgres/slot/failover.h"
#include "drivers/source/postgres/slot/holds.h"
#include "drivers/source/postgres/slot/home.h"
#include "drivers/source/postgres/slot/publication.h"
#include "drivers/source/postgres/slot/slot.h"
#include "drivers/system/clock.h"

#define CLEAN_UP_PATIENCE_NS (10 * SECOND)

/* NULL for the default, as the catalog has it. */
static const char *given_slot_name(const struct database *database)
{
    return strcmp(database->slot_name, database->held_name) != 0 ? database->slot_name : NULL;
}

static bool has_stored_slot_name(const struct catalog_watch *watch)
{
    const char *stored = watch->stored.slot_name;
    return strcmp(stored != NULL ? stored : watch->database->held_name, watch->database->slot_name) == 0;
}

static bool check_slot_name(struct catalog_watch *watch)
{
    const struct source_start *start = watch->start;
    const char *stored = watch->stored.slot_name;
    bool has_catalog = start->catalog.length > 0;
    if (has_stored_slot_name(watch))
        return true;
    if (given_slot_name(watch->database) != NULL && !slot_check_name_is_free(watch->database, !has_catalog))
        return false;
    return !has_catalog || start->has_gap || (start->change != NULL && start->change->may_rescan) ||
           error_set(watch->database->error, history_mismatch_kind(start),
                     "the feed began with %s%s; keep to that, or " RESCAN_REMEDY,
                     stored != NULL ? "--with slot_name=" : "no slot_name", stored != NULL ? stored : "");
}

/* The slot of the old name would keep WAL for ever. */
static bool store_slot_name(struct catalog_watch *watch)
{
    struct stored_catalog *stored = &watch->stored;
    struct database old = *watch->database;
    if (watch->has_begun && !has_stored_slot_name(watch) && database_name_slot(&old, stored->slot_name))
        slot_drop(&old);
    const char *given = given_slot_name(watch->database);
    free(stored->slot_name);
    stored->slot_name = given != NULL ? text_copy(given) : NULL;
    return !database_failed(watch->database);
}

bool opening_connect(struct catalog_watch *watch, const char *url, struct source_host *host,
                     struct error *error)
{
    return database_open_at(watch->database, home_choice(url, watch->start, &watch->stored), watch->start,
                            host, error);
}

static bool examine(struct catalog_watch *watch, struct live_catalog *live, struct server *server)
{
    const struct source_settings *settings = &watch->start->settings;
    struct database *database = watch->database;
    struct publisher *publisher = &watch->publisher;
    if (database_failed(database) ||
        !home_check(database, watch->start, &watch->stored, publisher->request.publication_is_own) ||
        !server_check(database, publisher->request.publication_is_own, !watch->has_begun, server) ||
        !check_slot_name(watch))
        return false;
    if (watch->start->has_gap && (watch->stored.system_identifier != server->system_identifier ||
                                  watch->stored.database_oid != server->database_oid)) {
        followed_rules_forget_numbers(&watch->stored.rules);
        exclusions_free(&watch->stored.exclusions);
    }
    if (!publisher_select(publisher, live) || !rule_changes_check(publisher, live))
        return false;
    bool confirms_nothing = settings->initial_scan == INITIAL_SCAN_ONLY;
    return watch->has_begun ||
           (source_check_bounds(settings, database->server_time, database->error) &&
            (confirms_nothing || database->is_standby || standby_role_refuse(database)) &&
            publisher_check(publisher, live) && publisher_admit(publisher, live, true, NULL));
}

bool opening_check(struct catalog_watch *watch)
{
    struct live_catalog live = {0};
    struct server server;
    /* A source that passes names them when it opens. One that does not may lack the room that they take. */
    if (!examine(watch, &live, &server) && watch->database->error->kind == ERROR_FATAL)
        holds_warn_of_idle(watch->database, watch->start);
    if (watch->start->change != NULL && !database_failed(watch->database))
        publisher_check_change(&watch->publisher, &live);
    live_catalog_free(&live);
    return !database_failed(watch->database);
}

static void mark_all_for_rescan(struct stored_catalog *stored)
{
    VECTOR_EACH (table, stored->tables)
        table->membership = 0;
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
static void leave_nothing_behind(struct catalog_watch *watch, struct scan *scan)
{
    struct clean_up_host waits = {{has_time_left, NULL}, clock_steady_ns() + CLEAN_UP_PATIENCE_NS};
    struct error ignored = {0};
    struct database database;
    struct server_choice to = watch->database->to;
    scan_close(scan);
    database_close(watch->database);
    if (database_open_at(&database, to, watch->start, &waits.host, &ignored))
        holds_release(&database);
    database_close(&database);
}

static bool start_afresh(struct catalog_watch *watch, struct scan *scan, const struct live_catalog *live,
                         const struct server *server)
{
    struct stored_catalog *stored = &watch->stored;
    struct publisher *publisher = &watch->publisher;
    bool is_new = !watch->has_begun;
    stored->system_identifier = server->system_identifier;
    stored->timeline = server->timeline;
    stored->database_oid = server->database_oid;
    if (stored->home == HOME_STANDBY && !watch->database->is_standby)
        database_notice(watch->database, true,
                        "the feed reads a primary from now on; if its old standby comes back, run there: "
                        "SELECT pg_drop_replication_slot('%s');",
                        watch->database->slot_name);
    stored->home = watch->database->is_standby ? HOME_STANDBY : HOME_PRIMARY;
    free(stored->publication);
    stored->publication =
        text_copy(publisher->request.publication_is_own ? "" : publisher->request.publication);
    commit_times_forget_ceiling(stored);
    publisher_retire_tables(publisher);
    mark_all_for_rescan(stored);
    if (!publisher_check(publisher, live) || !publisher_admit(publisher, live, is_new, NULL) ||
        !store_slot_name(watch))
        return false;
    /* The publication comes first: a slot cannot read a log that is older than its publication. */
    if (!holds_release(watch->database) || !publisher_create(publisher, is_new) ||
        !catalog_watch_make_slot(watch, scan) ||
        (is_new &&
         !source_check_bounds(&watch->start->settings, watch->pending.time, watch->database->error))) {
        leave_nothing_behind(watch, scan);
        return false;
    }
    stored->publication_version = watch->pending.live.publication_version;
    return true;
}

/* Returns whether the stored catalog has changed. A promoted standby has all that the feed read, but maybe
 * not all the log that a ceiling was set for. */
static bool follow_server(struct stored_catalog *stored, const struct database *database,
                          const struct server *server)
{
    struct stored_catalog before = *stored;
    if (stored->timeline != server->timeline && !database->is_standby)
        database_notice(database, false,
                        "following the new primary at %s, port %s, which has all that was published",
                        PQhost(database->catalog), PQport(database->catalog));
    stored->timeline = server->timeline;
    stored->ceiling_position = LESSER(stored->ceiling_position, server->log_end);
    if (stored->home != HOME_PRIMARY)
        stored->home = database->is_standby ? HOME_STANDBY : HOME_PROMOTED;
    return stored->timeline != before.timeline || stored->ceiling_position != before.ceiling_position ||
           stored->home != before.home;
}

static bool resume(struct catalog_watch *watch, const struct live_catalog *live, const struct server *server)
{
    const struct source_start *start = watch->start;
    struct database *database = watch->database;
    struct stored_catalog *stored = &watch->stored;
    struct publisher *publisher = &watch->publisher;
    if (!history_check_slot(database, start, stored, server))
        return false;
    uint64_t publication_version = stored->publication_version;
    bool has_retired = publisher_retire_tables(publisher);
    failover_warn_of_wait(database, &watch->heartbeat->has_warned_of_wait);
    if (!publisher_is_intact(publisher, live) ||
        !history_prove(database, publisher->request.publication, start->witness) ||
        !failover_enable(database))
        return false;
    rule_changes_restart_tables(publisher, live);
    if (follow_server(stored, database, server) || has_retired || stored->rules.is_changed ||
        source_settings_ask_for_rescan(&start->settings) ||
        stored->publication_version != publication_version)
        catalog_watch_note_change(watch);
    VECTOR_EACH (table, stored->tables)
        if (start->settings.rescan || text_list_has(&start->settings.rescanned_topics, table->layout.topic))
            table->membership = 0;
    publisher_note_unfit(publisher, live);
    /* The last session's reader may have gone only since the first try. */
    return slot_end_leftovers(database) &&
           (!publisher->request.publication_is_own || publication_record_sink(database, start->sink));
}

bool opening_run(struct catalog_watch *watch, struct scan *scan)
{
    struct live_catalog live = {0};
    struct server server = {0};
    bool is_resumed = watch->has_begun && !watch->start->has_gap;
    if (watch->start->has_gap && watch->stored.rules.is_changed)
        database_notice(watch->database, true,
                        "the feed has other column rules or another hash key now; " OLD_FILES_NOTE);
    if (slot_end_leftovers(watch->database) && !watch->has_begun)
        holds_warn_of_idle(watch->database, watch->start);
    bool opened = examine(watch, &live, &server) &&
                  (is_resumed ? resume(watch, &live, &server) : start_afresh(watch, scan, &live, &server));
    live_catalog_free(&live);
    if (opened && watch->publisher.request.takes_generated &&
        PQserverVersion(watch->database->catalog) < GENERATED_VERSION)
        database_notice(watch->database, true,
                        "generated columns are left out, as only PostgreSQL 18 and later can send them");
    relations_refresh(watch->relations, &watch->stored);
    return opened;
}
