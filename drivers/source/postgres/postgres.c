#include "drivers/source/postgres/postgres.h"

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "drivers/source/postgres/connection/options.h"
#include "drivers/source/postgres/inspector/inspector.h"
#include "drivers/source/postgres/session/session.h"
#include "drivers/source/postgres/slot/failover.h"
#include "drivers/source/postgres/slot/holds.h"
#include "drivers/source/postgres/slot/home.h"
#include "drivers/source/postgres/slot/slot.h"

/* Against another database it would find nothing to drop, and the real slot would go on filling a disk. */
static bool check_identity(struct database *database, const struct stored_catalog *stored)
{
    PGresult *result = database_query(
        database, database->catalog,
        "SELECT system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()), "
        "EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '%s' AND database = "
        "current_database()) FROM pg_control_system()",
        database->slot_name);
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
    bool is_loaded = stored_catalog_load(&stored, start, error);
    struct server_choice to = home_choice(url, start, &stored);
    to.slot_name = stored.slot_name;
    if (is_loaded && database_open_at(&database, to, start, host, error) &&
        (start->catalog.length == 0 || database_name_slot(&database, stored.slot_name)) &&
        home_check_for_drop(&database, start, &stored) && check_identity(&database, &stored) &&
        start->catalog.length == 0)
        holds_warn_of_named_slots(&database);
    bool dropped = error->kind == ERROR_NONE && holds_release(&database);
    database_close(&database);
    stored_catalog_free(&stored);
    return dropped;
}

static bool postgres_measure(const char *url, const struct source_start *start, struct source_host *host,
                             uint64_t *retained_bytes, struct error *error)
{
    struct stored_catalog stored;
    struct database database = {0};
    struct slot_status slot = {0};
    bool is_loaded = stored_catalog_load(&stored, start, error);
    struct server_choice to = home_choice(url, start, &stored);
    to.slot_name = stored.slot_name;
    bool is_measured =
        is_loaded && database_open_at(&database, to, start, host, error) && slot_read(&database, &slot) &&
        (slot.exists || error_set(error, ERROR_TRANSIENT, "this server does not have the feed's slot"));
    *retained_bytes = slot.is_lost ? 0 : slot.log_end - LESSER(slot.restart, slot.log_end);
    database_close(&database);
    stored_catalog_free(&stored);
    return is_measured;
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

static void postgres_advise(const char *url, const struct source_start *start, struct source_host *host)
{
    struct error error = {0};
    struct database database;
    if (database_open(&database, url, start, host, &error) && database.is_standby)
        home_advise(&database);
    else
        failover_advise(&database, start);
    if (database_failed(&database))
        database_notice(&database, true, "failover could not be checked: %s", error.text);
    database_close(&database);
}

static bool recall_columns(const struct buffer *catalog, const char *topic, struct column_record *record)
{
    struct stored_catalog stored;
    struct error ignored;
    bool is_own = stored_catalog_load(&stored, &(struct source_start){.catalog = *catalog}, &ignored);
    VECTOR_EACH (table, stored.tables) {
        if (!is_own || strcmp(table->layout.topic, topic) != 0)
            continue;
        VECTOR_EACH (entry, table->history.names)
            if (followed_rules_treatment(&stored.rules, (struct column_address){table->oid, entry->number}) !=
                TREATMENT_EXCLUDED)
                *VECTOR_PUSH(record->names) = (struct recorded_column){
                    text_copy(entry->name), entry->number, entry->number > table->history.columns_scanned};
        VECTOR_EACH (column, table->layout.columns)
            if (column->treatment != TREATMENT_EXCLUDED)
                text_list_add(&record->current, column->name);
    }
    stored_catalog_free(&stored);
    return is_own;
}

static void recall_rules(const struct buffer *catalog, struct column_rules *rules)
{
    struct stored_catalog stored;
    struct error ignored;
    if (stored_catalog_load(&stored, &(struct source_start){.catalog = *catalog}, &ignored))
        VECTOR_EACH (followed, stored.rules)
            column_rule_parse(VECTOR_PUSH(*rules), followed->rule.treatment, followed->rule.written,
                              &ignored);
    stored_catalog_free(&stored);
}

const struct source_driver postgres_driver = {
    .title = "PostgreSQL",
    .schemes = {"postgres://", "postgresql://"},
    .example_url = "postgres://localhost/shop",
    .options = postgres_option_table,
    .takes_column_rules = true,
    .check_url = connection_check_url,
    .check = postgres_session_check,
    .look_up = postgres_session_look_up,
    .advise = postgres_advise,
    .open = postgres_session_open,
    .drop = postgres_drop,
    .measure = postgres_measure,
    .list_holds = postgres_list_holds,
    .inspect = inspector_open,
    .recall_columns = recall_columns,
    .recall_rules = recall_rules,
};
