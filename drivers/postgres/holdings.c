#include "drivers/postgres/holdings.h"

#include <inttypes.h>
#include <stdio.h>

#include "drivers/system/clock.h"

#define TABLES_PER_STATEMENT 200 /* each takes a lock until the statement ends */
#define BUSY_SLOT_PATIENCE_NS (5 * SECOND)
#define LONG_WAIT_NS (5 * SECOND)
#define NOW_SQL "(extract(epoch FROM clock_timestamp()) * 1000000)::int8 * 1000"

#define SERVER_SQL                                                                      \
    "SELECT current_setting('wal_level'), pg_is_in_recovery(), "                        \
    "(SELECT count(*) FROM pg_replication_slots WHERE slot_name <> '%s'), "             \
    "current_setting('max_replication_slots'), "                                        \
    "has_database_privilege(current_database(), 'CREATE'), "                            \
    "(SELECT oid FROM pg_database WHERE datname = current_database()), " NOW_SQL ", "   \
    "(SELECT oid::regprocedure FROM pg_proc WHERE proname = 'pg_logical_emit_message' " \
    "AND proargtypes[2] = 'text'::regtype AND NOT has_function_privilege(oid, 'EXECUTE'))"

int64_t database_now(struct database *database)
{
    PGresult *result = database_query(database, database->catalog, "SELECT " NOW_SQL);
    int64_t now = (int64_t)result_number(result, 0, 0);
    PQclear(result);
    return now;
}

static bool check_settings(struct database *database, const PGresult *result, bool needs_create, bool is_new)
{
    struct error *error = database->error;
    if (strcmp(PQgetvalue(result, 0, 0), "logical") != 0)
        return error_set(
            error, ERROR_FATAL,
            "the server's wal_level is %s, and changes can be read only at logical; run this and restart the "
            "server: ALTER SYSTEM SET wal_level = logical;",
            PQgetvalue(result, 0, 0));
    if (result_flag(result, 0, 1))
        return error_set(
            error, is_new ? ERROR_FATAL : ERROR_TRANSIENT,
            "the server is a standby, where heartbeats cannot be written; give the primary's URL");
    if (is_new && result_number(result, 0, 2) >= result_number(result, 0, 3))
        return error_set(error, ERROR_FATAL,
                         "the server has no free replication slot; drop one, or run this and restart the "
                         "server: ALTER SYSTEM "
                         "SET max_replication_slots = %" PRIu64 ";",
                         result_number(result, 0, 3) + 4);
    if (!PQgetisnull(result, 0, 7))
        return error_set(error, ERROR_FATAL,
                         "this role may not write heartbeats; run: GRANT EXECUTE ON FUNCTION %s TO %s;",
                         PQgetvalue(result, 0, 7), database->role);
    if (needs_create && !result_flag(result, 0, 4))
        return error_set(error, ERROR_FATAL,
                         "this role may not make a publication; name one of the DBA's with --with "
                         "publication=NAME, or run: "
                         "GRANT CREATE ON DATABASE %s TO %s;",
                         database->name, database->role);
    return true;
}

bool holdings_check_server(struct database *database, const struct survey_request *request, bool is_new,
                           struct server *server)
{
    PGresult *result = database_query(database, database->catalog, SERVER_SQL, database->held_name);
    *server = (struct server){.database_oid = (uint32_t)result_number(result, 0, 5),
                              .now = (int64_t)result_number(result, 0, 6)};
    if (result != NULL)
        check_settings(database, result, is_new && request->publication_is_own, is_new);
    PQclear(result);

    bool was_sound = !database_failed(database);
    PGconn *connection = database_connect(database, true);
    if (was_sound && database_forgive(database, "42501"))
        error_set(database->error, ERROR_FATAL,
                  "this role may not read the log; run: ALTER ROLE %s REPLICATION;", database->role);
    result = database_query(database, connection, "IDENTIFY_SYSTEM");
    server->system_identifier = result_number(result, 0, 0);
    server->timeline = (uint32_t)result_number(result, 0, 1);
    server->log_end = result_lsn(result, 0, 2);
    PQclear(result);
    PQfinish(connection);
    return !database_failed(database);
}

bool holdings_read_slot(struct database *database, struct slot_status *slot)
{
    PGresult *result = database_query(
        database, database->catalog,
        "SELECT active_pid, confirmed_flush_lsn, wal_status = 'lost' OR restart_lsn IS NULL, restart_lsn, "
        "pg_current_wal_flush_lsn() FROM pg_replication_slots WHERE slot_name = '%s' AND database = "
        "current_database()",
        database->held_name);
    *slot = (struct slot_status){.exists = PQntuples(result) > 0,
                                 .reader = (uint32_t)result_number(result, 0, 0),
                                 .confirmed = result_lsn(result, 0, 1),
                                 .is_lost = result_flag(result, 0, 2),
                                 .restart = result_lsn(result, 0, 3),
                                 .log_end = result_lsn(result, 0, 4)};
    PQclear(result);
    return !database_failed(database);
}

bool holdings_check_slot(struct database *database, const struct known *known, const struct server *server,
                         uint64_t position, struct error *gap)
{
    const char *name = database->held_name;
    struct slot_status slot;
    if (!holdings_read_slot(database, &slot))
        return false;
    if (server->system_identifier != known->system_identifier || server->database_oid != known->database_oid)
        error_set(
            gap, ERROR_FATAL, "this is another %s than the feed began on; check the URL, or " GAP_REMEDY,
            server->system_identifier != known->system_identifier ? "cluster (its system identifier differs)"
                                                                  : "database");
    else if (!slot.exists)
        error_set(gap, ERROR_FATAL, "the replication slot %s is missing, so changes may be lost; " GAP_REMEDY,
                  name);
    else if (slot.is_lost)
        error_set(gap, ERROR_FATAL,
                  "the replication slot %s was invalidated, and its log is gone; raise "
                  "max_slot_wal_keep_size, and " GAP_REMEDY,
                  name);
    else if (server->timeline != known->timeline || server->log_end < position)
        error_set(
            gap, ERROR_FATAL,
            "the server was restored or promoted, so its log is not the one that was read; " GAP_REMEDY);
    else if (slot.confirmed > position)
        error_set(gap, ERROR_FATAL,
                  "the replication slot %s is at " LSN_FORMAT ", ahead of this sink at " LSN_FORMAT
                  ", so changes were skipped; " GAP_REMEDY,
                  name, LSN_PARTS(slot.confirmed), LSN_PARTS(position));
    else if (slot.reader != 0)
        error_set(database->error, ERROR_TRANSIENT, "the replication slot %s is busy with process %u", name,
                  slot.reader);
    return !database_failed(database);
}

/* Passes a driver's waits on, and says once what a long one is for. */
struct patient_host {
    struct source_host host;
    struct source_host *outer;
    int64_t tell_at_ns;
};

static bool keep_waiting_for_slot(struct source_host *host)
{
    struct patient_host *self = (struct patient_host *)host;
    if (clock_steady_ns() > self->tell_at_ns) {
        self->tell_at_ns = NEVER;
        self->outer->notice(self->outer, true,
                            "a scan is waiting for transactions that are still open; pg_stat_activity shows "
                            "them by backend_xid, and pg_prepared_xacts the prepared ones");
    }
    return self->outer->keep_waiting(self->outer);
}

bool holdings_make_slot(struct database *database, bool temporary, struct exported_snapshot *snapshot)
{
    *snapshot = (struct exported_snapshot){.exporter = database_connect(database, true)};
    struct patient_host patient = {
        {keep_waiting_for_slot, NULL}, database->host, clock_steady_ns() + LONG_WAIT_NS};
    char suffix[32] = "";
    if (temporary)
        snprintf(suffix, sizeof suffix, "_scan_%d TEMPORARY", PQbackendPID(snapshot->exporter));
    database->host = &patient.host;
    PGresult *result = database_query(database, snapshot->exporter,
                                      "CREATE_REPLICATION_SLOT %s%s LOGICAL pgoutput EXPORT_SNAPSHOT",
                                      database->held_name, suffix);
    database->host = patient.outer;
    /* The server does not notice that a client has gone while it waits to make a slot, and keeps the slot. */
    connection_cancel(snapshot->exporter);
    if (database_forgive(database, "53400"))
        error_set(
            database->error, temporary ? ERROR_TRANSIENT : ERROR_FATAL,
            "the server has no free replication slot, and a scan needs one for a moment; drop one, or raise "
            "max_replication_slots");
    snapshot->position = result_lsn(result, 0, 1);
    if (result != NULL)
        snprintf(snapshot->name, sizeof snapshot->name, "%s", PQgetvalue(result, 0, 2));
    PQclear(result);
    return !database_failed(database);
}

/* DDL fires the database's event triggers, whose functions expect the search path that everyone else has.
 * An error in one would come again at every try, unless a lock, a shutdown or a shortage caused it. */
static bool run_ddl(struct database *database, const char *verb, const char *rest)
{
    if (database_failed(database))
        return false;
    if (database_execute(database, database->catalog, "SET LOCAL search_path TO DEFAULT; %s %s %s", verb,
                         database->held_name, rest))
        return true;
    static const char *const passing_classes[] = {"40", "53", "55", "57"};
    bool is_refusal = database->is_nested && database->sqlstate[0] != '\0';
    for (size_t index = 0; index < COUNT_OF(passing_classes); index++)
        is_refusal &= strncmp(database->sqlstate, passing_classes[index], 2) != 0;
    if (is_refusal) {
        database->sqlstate[0] = '\0';
        error_set(database->error, ERROR_FATAL,
                  "an event trigger does not let the feed keep its publication (%s); have the trigger pass "
                  "this role's publication commands, or name a publication of the DBA's with --with "
                  "publication=NAME",
                  database->error->text);
    }
    return false;
}

bool holdings_make_publication(struct database *database)
{
    return run_ddl(database, "CREATE PUBLICATION", "WITH (publish_via_partition_root)");
}

/* False if a table was locked, or is by now gone, renamed or unlogged. */
static bool alter_publication(struct database *database, const char *verb, char *const *sql_names,
                              size_t count)
{
    struct buffer tables = {0};
    buffer_printf(&tables, "%s TABLE ", verb);
    for (size_t index = 0; index < count; index++)
        buffer_printf(&tables, "%sONLY %s", index > 0 ? ", " : "", sql_names[index]);
    run_ddl(database, "SET LOCAL lock_timeout = '1s'; ALTER PUBLICATION", buffer_text(&tables));
    buffer_free(&tables);
    static const char *const races[] = {"55P03", "40P01", "42P01", "3F000", "22023"};
    for (size_t index = 0; index < COUNT_OF(races); index++)
        if (database_forgive(database, races[index]))
            return false;
    return true;
}

bool holdings_publish(struct database *database, const char *verb, const struct text_list *sql_names,
                      bool *complete)
{
    for (size_t first = 0; first < sql_names->count; first += TABLES_PER_STATEMENT) {
        size_t count = LESSER(sql_names->count - first, TABLES_PER_STATEMENT);
        if (alter_publication(database, verb, &sql_names->items[first], count))
            continue;
        for (size_t index = first; index < first + count; index++)
            *complete &= count > 1 && alter_publication(database, verb, &sql_names->items[index], 1);
    }
    return !database_failed(database);
}

bool holdings_release(struct database *database)
{
    /* The server takes a moment to notice that the slot's last reader has gone. */
    int64_t deadline_ns = clock_steady_ns() + BUSY_SLOT_PATIENCE_NS;
    const char *name = database->held_name;
    while (!database_execute(
               database, database->catalog,
               "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '%s' "
               "AND database = current_database()",
               name) &&
           clock_steady_ns() < deadline_ns && database_forgive(database, "55006"))
        clock_sleep_ns(20 * MILLISECOND);
    /* Even DROP ... IF EXISTS fires event triggers, and with the DBA's publication the feed runs no DDL. */
    PGresult *own =
        database_query(database, database->catalog, "SELECT FROM pg_publication WHERE pubname = '%s'", name);
    if (PQntuples(own) > 0)
        run_ddl(database, "DROP PUBLICATION IF EXISTS", "");
    PQclear(own);
    return !database_failed(database);
}
