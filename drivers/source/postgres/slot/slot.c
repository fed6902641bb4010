#include "drivers/source/postgres/slot/slot.h"

#include <stdio.h>

#include "drivers/source/postgres/connection/pacemaker.h"
#include "drivers/source/postgres/slot/failover.h"
#include "drivers/system/clock.h"

#define BUSY_SLOT_PATIENCE_NS (5 * SECOND)
#define LINGER_PATIENCE_NS SECOND
#define END_READER_SQL "SELECT pg_terminate_backend(active_pid, 60000) FROM pg_replication_slots WHERE "

/* A slot has no confirmed position until it is made. While the feed's slot is being read, the session that
 * is making another is alive. */
#define IS_LEFTOVER_SQL                                                                                \
    "(split_part(slot_name, '_scan_', 1) = '%s' OR slot_name = '%s' AND NOT temporary) "               \
    "AND database = current_database() AND active "                                                    \
    "AND (temporary OR confirmed_flush_lsn IS NULL) AND NOT EXISTS (SELECT FROM pg_replication_slots " \
    "WHERE slot_name = '%s' AND active AND confirmed_flush_lsn IS NOT NULL)"

bool slot_read(struct database *database, struct slot_status *slot)
{
    PGresult *result = database_query(database, database->catalog,
                                      "SELECT active_pid, confirmed_flush_lsn, wal_status = 'lost' OR "
                                      "restart_lsn IS NULL, restart_lsn, " LOG_END_SQL ", " IS_SYNCED_COPY_SQL
                                      " FROM pg_replication_slots s WHERE slot_name = '%s' AND database = "
                                      "current_database()",
                                      database->slot_name);
    *slot = (struct slot_status){.exists = PQntuples(result) > 0,
                                 .reader = (uint32_t)result_number(result, 0, 0),
                                 .confirmed = result_lsn(result, 0, 1),
                                 .is_lost = result_flag(result, 0, 2),
                                 .restart = result_lsn(result, 0, 3),
                                 .log_end = result_lsn(result, 0, 4),
                                 .is_copy = result_flag(result, 0, 5)};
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
                             END_READER_SQL "slot_name = '%s' AND active_pid = %u", database->slot_name,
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
                     database->slot_name, database->slot_name);
    /* Those of another role go when the transactions that they wait for end. */
    database_forgive(database, "42501");
    return !database_failed(database);
}

/* Passes a driver's waits on, and says once what a long one is for. */
struct patient_host {
    struct source_host host;
    struct source_host *outer;
    int64_t tell_at_ns;
    const char *warning;
};

static bool keep_waiting_for_slot(struct source_host *host)
{
    struct patient_host *self = (struct patient_host *)host;
    if (clock_steady_ns() > self->tell_at_ns) {
        self->tell_at_ns = NEVER;
        self->outer->notice(self->outer, true, self->warning);
    }
    return self->outer->keep_waiting(self->outer);
}

void exported_snapshot_read(struct exported_snapshot *snapshot, const PGresult *result)
{
    snapshot->position = result_lsn(result, 0, 1);
    snprintf(snapshot->name, sizeof snapshot->name, "%s", PQgetvalue(result, 0, 2));
}

void slot_explain_shortage(struct database *database, enum error_kind kind)
{
    if (database_forgive(database, "53400"))
        error_set(
            database->error, kind,
            "the server has no free replication slot, and a scan needs one for a moment; drop one, or raise "
            "max_replication_slots");
}

bool slot_create(struct database *database, struct exported_snapshot *snapshot)
{
    *snapshot = (struct exported_snapshot){.exporter = server_connect(database, true, NULL)};
    struct patient_host patient = {{keep_waiting_for_slot, NULL},
                                   database->host,
                                   clock_steady_ns() + SLOT_LONG_WAIT_NS,
                                   database->is_standby ? STANDBY_WAIT_WARNING : SLOT_WAIT_WARNING};
    struct pacemaker *pacemaker = pacemaker_start_snapshots(database);
    database->host = &patient.host;
    PGresult *result =
        database_query(database, snapshot->exporter, "CREATE_REPLICATION_SLOT \"%s\" LOGICAL pgoutput %s",
                       database->slot_name,
                       has_failover_slots(database) && !database->is_standby ? "(SNAPSHOT 'export', FAILOVER)"
                                                                             : "EXPORT_SNAPSHOT");
    database->host = patient.outer;
    pacemaker_stop(pacemaker);
    /* The server does not notice that a client has gone while it waits to make a slot, and keeps the slot. */
    connection_cancel(snapshot->exporter);
    slot_explain_shortage(database, ERROR_FATAL);
    if (result != NULL)
        exported_snapshot_read(snapshot, result);
    PQclear(result);
    return !database_failed(database);
}

bool slot_check_name_is_free(struct database *database, bool may_be_own)
{
    PGresult *taken = database_query(
        database, database->catalog,
        "SELECT FROM pg_replication_slots WHERE slot_name = '%s' AND NOT (%s AND database IS NOT DISTINCT "
        "FROM current_database() AND EXISTS (SELECT FROM pg_publication WHERE pubname = '%s'))",
        database->slot_name, may_be_own ? "true" : "false", database->held_name);
    if (PQntuples(taken) > 0)
        error_set(database->error, ERROR_FATAL,
                  "the server already has a replication slot %s, and the feed has to make its own; give "
                  "another slot_name, or if nothing needs that slot, take it out of Patroni's slots until "
                  "the feed has begun, and run: SELECT pg_drop_replication_slot('%s');",
                  database->slot_name, database->slot_name);
    PQclear(taken);
    return !database_failed(database);
}

bool slot_drop(struct database *database)
{
    slot_end_leftovers(database);
    /* The server takes a moment to notice that the slot's last reader has gone. */
    int64_t deadline_ns = clock_steady_ns() + BUSY_SLOT_PATIENCE_NS;
    const char *name = database->slot_name;
    while (!database_execute(
               database, database->catalog,
               "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '%s' "
               "AND database = current_database()",
               name) &&
           clock_steady_ns() < deadline_ns && database_forgive(database, "55006"))
        clock_sleep_ns(20 * MILLISECOND);
    return !database_failed(database);
}
