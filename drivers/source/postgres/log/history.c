#include "drivers/source/postgres/log/history.h"

#include "drivers/source/postgres/log/pgoutput.h"
#include "drivers/source/postgres/log/replication.h"
#include "drivers/source/postgres/log/unreadable.h"
#include "drivers/source/postgres/slot/invalidation.h"
#include "drivers/source/postgres/slot/slot.h"
#include "drivers/system/clock.h"

#define WAIT_STEP_MS 20
#define TIMELINE_MARK 0x656e696c /* "line" */

uint64_t history_releasable(const struct source_start *start)
{
    return start->witness.digest != 0 ? LESSER(start->position, start->witness.position) : start->position;
}

enum error_kind history_mismatch_kind(const struct source_start *start)
{
    return start->settings.rescan ? ERROR_GAP : ERROR_FATAL;
}

static bool refuse_history(struct database *database)
{
    return error_set(
        database->error, ERROR_GAP,
        "the server was restored or promoted, so its log is not the one that was read; " RESCAN_REMEDY);
}

struct witness history_witness_of_timeline(uint64_t position, uint32_t timeline)
{
    return (struct witness){position - 1, (uint64_t)TIMELINE_MARK << 32 | timeline};
}

static bool is_of_transaction(struct witness witness)
{
    return witness.digest != 0 && witness.digest >> 32 != TIMELINE_MARK;
}

/* Where the server's history leaves an earlier timeline, or 0 if that is not in it. Each line of the file has
 * a timeline and its end. */
static uint64_t end_of_timeline(struct database *database, const struct server *server, uint32_t timeline)
{
    if (timeline >= server->timeline)
        return timeline == server->timeline ? server->log_end : 0;
    PGconn *connection = server_connect(database, true, NULL);
    PGresult *result = database_query(database, connection, "TIMELINE_HISTORY %u", server->timeline);
    uint64_t end = 0;
    for (char *line = result != NULL ? PQgetvalue(result, 0, 1) : ""; *line != '\0';
         line += strcspn(line, "\n")) {
        line += strspn(line, "\n");
        if (strtoul(line, &line, 10) == timeline)
            end = lsn_parse(line);
    }
    PQclear(result);
    PQfinish(connection);
    return end;
}

/* Without a transaction to find again, only the timelines and the log's length can show it. */
static bool is_plainly_another_log(struct database *database, const struct source_start *start,
                                   const struct stored_catalog *stored, const struct server *server)
{
    struct witness witness = start->witness;
    if (is_of_transaction(witness))
        return server->log_end <= witness.position;
    if (witness.digest == 0)
        witness = history_witness_of_timeline(GREATER(start->position, 1), stored->timeline);
    return end_of_timeline(database, server, (uint32_t)witness.digest) <= witness.position;
}

bool history_check_slot(struct database *database, const struct source_start *start,
                        const struct stored_catalog *stored, const struct server *server)
{
    struct error *error = database->error;
    const char *name = database->slot_name;
    bool is_same_cluster = server->system_identifier == stored->system_identifier;
    uint64_t releasable = history_releasable(start);
    struct slot_status slot;
    if (!is_same_cluster || server->database_oid != stored->database_oid)
        return error_set(error, history_mismatch_kind(start),
                         "this is another %s than the feed began on; check the URL, or " RESCAN_REMEDY,
                         is_same_cluster ? "database" : "cluster (its system identifier differs)");
    if (!slot_read(database, &slot))
        return false;
    if (!slot.exists)
        return error_set(error, ERROR_GAP,
                         "the replication slot %s is missing, so changes may be lost; " RESCAN_REMEDY, name);
    if (slot.is_lost)
        return invalidation_report(database, name);
    if (is_plainly_another_log(database, start, stored, server))
        return !database_failed(database) && refuse_history(database);
    if (slot.confirmed > releasable)
        return error_set(
            error, ERROR_SINK_BEHIND,
            "the replication slot %s is at " LSN_FORMAT ", ahead of this sink at " LSN_FORMAT
            ", so changes were skipped%s; " RESCAN_REMEDY,
            name, LSN_PARTS(slot.confirmed), LSN_PARTS(releasable),
            server->timeline != stored->timeline ? " (it may have been made anew after the failover)" : "");
    return slot.reader == 0 ||
           error_set(error, ERROR_TRANSIENT, "the replication slot %s is busy with process %u", name,
                     slot.reader);
}

/* Gives the first transaction's, or none once the server has decoded past `position` without finding one. */
static struct witness read_first_witness(struct database *database, struct replication *reader,
                                         uint64_t position)
{
    while (!database_failed(database)) {
        struct pgoutput_message message;
        if (replication_read(reader)) {
            if (pgoutput_parse(reader->message, &message) && message.kind == PGOUTPUT_BEGIN)
                return pgoutput_witness(&message);
            replication_consume(reader);
        } else if (strcmp(database->sqlstate, "58P01") == 0 && !database->is_standby) {
            /* A slot that was copied as a file can be older than its new server's log. */
            error_set(database->error, ERROR_GAP,
                      "the server lacks the log that the slot %s needs (%s); " RESCAN_REMEDY,
                      database->slot_name, reader->complaint);
        } else if (database_failed(database)) {
            explain_read_failure(database, NULL, NULL, reader->complaint);
        } else if (reader->server_position > position) {
            break;
        } else if (!database->host->keep_waiting(database->host)) {
            error_set(database->error, ERROR_TRANSIENT, "stopped while waiting for PostgreSQL");
        } else {
            replication_keep_alive(reader, clock_steady_ns());
            poll(&(struct pollfd){.fd = PQsocket(reader->connection), .events = POLLIN}, 1, WAIT_STEP_MS);
        }
    }
    return (struct witness){0};
}

bool history_prove(struct database *database, const char *publication, struct witness witness)
{
    if (!is_of_transaction(witness))
        return true;
    struct replication reader = {0};
    replication_start(&reader, database, publication, witness.position);
    struct witness found = read_first_witness(database, &reader, witness.position);
    replication_close(&reader);
    struct slot_status slot;
    slot_wait_until_free(database, reader.process, NEVER, &slot);
    if (database_failed(database))
        return false;
    return (found.position == witness.position && found.digest == witness.digest) || refuse_history(database);
}
