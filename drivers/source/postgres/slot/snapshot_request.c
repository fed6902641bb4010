#include "drivers/source/postgres/slot/snapshot_request.h"

#include <inttypes.h>

#include "drivers/system/clock.h"

#define POLL_INTERVAL_NS (10 * MILLISECOND) /* the most that the wait adds to a change's delay */

/* The end of the log has to be read first. Locks are dearer to look at, but a session that has set another
 * role may see nothing else of the process. */
#define WAIT_SQL                                                                                 \
    "WITH log AS MATERIALIZED (SELECT " LOG_END_SQL " AS flushed) "                              \
    "SELECT flushed, (SELECT CASE WHEN backend_type IS NULL THEN pg_blocking_pids(pid) <> '{}' " \
    "ELSE wait_event = 'transactionid' END FROM pg_stat_get_activity(%u)) FROM log"

/* A standby has no locks on transactions. It surely waits while it has no log to read, or while one is open
 * that was there when it was asked. */
#define STANDBY_WAIT_SQL                                                                                    \
    "WITH log AS MATERIALIZED (SELECT " LOG_END_SQL " AS replayed) "                                        \
    "SELECT replayed, (SELECT lower(wait_event) = 'walsenderwaitforwal' FROM pg_stat_get_activity(%u)) OR " \
    "pg_snapshot_xmin(now) < least('%" PRIu64                                                               \
    "', pg_snapshot_xmax(now)) FROM log, pg_current_snapshot() now"

static uint64_t read_next_xid(struct database *database)
{
    PGresult *result =
        database_query(database, database->catalog, "SELECT pg_snapshot_xmax(pg_current_snapshot())");
    uint64_t xid = result_number(result, 0, 0);
    PQclear(result);
    return xid;
}

void snapshot_request_send(struct snapshot_request *self, struct database *database)
{
    *self = (struct snapshot_request){.next_xid = database->is_standby ? read_next_xid(database) : 0};
    PGconn *exporter = self->snapshot.exporter = server_connect(database, true, &self->process);
    char *command =
        text_format("CREATE_REPLICATION_SLOT %s_scan_%u TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
                    database->held_name, self->process);
    if (exporter != NULL && !PQsendQuery(exporter, command))
        database_fail(database, exporter, NULL);
    free(command);
    self->pacemaker = pacemaker_start_snapshots(database);
    self->next_poll_ns = clock_steady_ns() + POLL_INTERVAL_NS;
    self->warn_at_ns = clock_steady_ns() + SLOT_LONG_WAIT_NS;
}

static void warn_of_wait(struct snapshot_request *self, struct database *database)
{
    /* A prepared transaction has no process. */
    PGresult *result =
        database_query(database, database->catalog, "SELECT (pg_blocking_pids(%u))[1]", self->process);
    unsigned blocker = (unsigned)result_number(result, 0, 0);
    PQclear(result);
    if (database->is_standby)
        database_notice(database, true, STANDBY_WAIT_WARNING);
    else if (blocker != 0)
        database_notice(database, true, SLOT_WAIT_WARNING "; the first is that of process %u", blocker);
    else
        database_notice(database, true, SLOT_WAIT_WARNING);
    self->warn_at_ns = NEVER;
}

static void look_at_wait(struct snapshot_request *self, struct database *database)
{
    PGresult *result =
        database->is_standby
            ? database_query(database, database->catalog, STANDBY_WAIT_SQL, self->process, self->next_xid + 1)
            : database_query(database, database->catalog, WAIT_SQL, self->process);
    int64_t now_ns = clock_steady_ns();
    if (result_flag(result, 0, 1)) {
        self->has_waited = true;
        self->earliest = result_lsn(result, 0, 0);
        if (now_ns >= self->warn_at_ns)
            warn_of_wait(self, database);
    }
    PQclear(result);
    self->next_poll_ns = now_ns + POLL_INTERVAL_NS;
}

bool snapshot_request_poll(struct snapshot_request *self, struct database *database)
{
    PGconn *exporter = self->snapshot.exporter;
    bool is_connected = PQconsumeInput(exporter);
    if (is_connected && PQisBusy(exporter)) {
        if (clock_steady_ns() >= self->next_poll_ns)
            look_at_wait(self, database);
        return false;
    }
    PGresult *result = is_connected ? PQgetResult(exporter) : NULL;
    if (PQresultStatus(result) == PGRES_TUPLES_OK)
        exported_snapshot_read(&self->snapshot, result);
    else
        database_fail(database, exporter, result);
    PQclear(result);
    slot_explain_shortage(database, ERROR_TRANSIENT);
    return !database_failed(database);
}

int64_t snapshot_request_prepare_sleep(const struct snapshot_request *self, struct wait_set *set)
{
    wait_set_add(set, PQsocket(self->snapshot.exporter), POLLIN);
    return self->next_poll_ns - clock_steady_ns();
}

void snapshot_request_close(struct snapshot_request *self)
{
    /* The server does not notice that a client has gone while it waits to make a slot. */
    if (self->snapshot.position == 0)
        connection_cancel(self->snapshot.exporter);
    PQfinish(self->snapshot.exporter);
    pacemaker_stop(self->pacemaker);
    *self = (struct snapshot_request){0};
}
