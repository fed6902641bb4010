#include "drivers/source/postgres/slot/slot.h"

#include <stdio.h>

#include "drivers/system/clock.h"

#define TABLES_PER_STATEMENT 200 /* each takes a lock until the statement ends */
#define BUSY_SLOT_PATIENCE_NS (5 * SECOND)
#define LINGER_PATIENCE_NS SECOND
#define LONG_WAIT_NS (5 * SECOND)
#define END_READER_SQL "SELECT pg_terminate_backend(active_pid, 60000) FROM pg_replication_slots WHERE "

/* A slot has no confirmed position until it is made. While the feed's slot is being read, the session that
 * is making another is alive. */
#define IS_LEFTOVER_SQL                                                                                \
    "split_part(slot_name, '_scan_', 1) = '%s' AND database = current_database() AND active "          \
    "AND (temporary OR confirmed_flush_lsn IS NULL) AND NOT EXISTS (SELECT FROM pg_replication_slots " \
    "WHERE slot_name = '%s' AND active AND confirmed_flush_lsn IS NOT NULL)"

bool slot_read(struct database *database, struct slot_status *slot)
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

bool slot_wait_until_free(struct database *database, uint32_t own_reader, int64_t give_up_ns,
                          struct slot_status *slot)
{
    int64_t began_ns = clock_steady_ns();
    int64_t deadline_ns = LESSER(began_ns + BUSY_SLOT_PATIENCE_NS, give_up_ns);
    while (slot_read(database, slot) && slot->reader != 0 && clock_steady_ns() < deadline_ns) {
        if (slot->reader == own_reader && clock_steady_ns() > began_ns + LINGER_PATIENCE_NS)
            database_execute(database, database->catalog,
                             END_READER_SQL "slot_name = '%s' AND active_pid = %u", database->held_name,
                             own_reader);
        database_forgive(database, "42501");
        clock_sleep_ns(MILLISECOND);
    }
    return slot->exists && slot->reader == 0;
}

bool slot_end_leftovers(struct database *database)
{
    if (database_failed(database))
        return false;
    database_execute(database, database->catalog, END_READER_SQL IS_LEFTOVER_SQL, database->held_name,
                     database->held_name);
    /* Those of another role go when the transactions that they wait for end. */
    database_forgive(database, "42501");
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

bool slot_create(struct database *database, bool temporary, struct exported_snapshot *snapshot)
{
    *snapshot = (struct exported_snapshot){.exporter = server_connect(database, true, NULL)};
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

bool publication_create(struct database *database)
{
    return run_ddl(database, "CREATE PUBLICATION", "WITH (publish_via_partition_root)");
}

bool publication_record_sink(struct database *database, const char *sink)
{
    if (sink == NULL || sink[0] == '\0' || database_failed(database))
        return !database_failed(database);
    char *comment = text_format(SINK_COMMENT_PREFIX "%s", sink);
    char *literal = sql_literal(comment);
    PGresult *outdated = database_query(database, database->catalog,
                                        "SELECT FROM pg_publication WHERE pubname = '%s' AND "
                                        "obj_description(oid, 'pg_publication') IS DISTINCT FROM %s",
                                        database->held_name, literal);
    if (PQntuples(outdated) > 0)
        database_execute(database, database->catalog,
                         "SET LOCAL search_path TO DEFAULT; SET LOCAL lock_timeout = '1s'; COMMENT ON "
                         "PUBLICATION %s IS %s",
                         database->held_name, literal);
    if (database->sqlstate[0] != '\0' && PQstatus(database->catalog) == CONNECTION_OK)
        database_forgive(database, database->sqlstate);
    PQclear(outdated);
    free(literal);
    free(comment);
    return !database_failed(database);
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

bool publication_alter(struct database *database, const char *verb, const struct text_list *sql_names,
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

bool holds_release(struct database *database)
{
    slot_end_leftovers(database);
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
