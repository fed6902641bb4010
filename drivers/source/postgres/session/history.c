/* Whether a server's log continues the feed.
 *
 * A server that is put back from a copy of its disk keeps its timeline and the slot, and its positions soon
 * pass the feed's. So the slot is held just before the witness, the newest transaction of which the sink has
 * anything, and a session must meet that very transaction again. The same test lets a feed follow a promoted
 * standby that has the slot. */
#include "drivers/source/postgres/session/session.h"
#include "drivers/system/clock.h"

#define WAIT_STEP_MS 20

struct witness witness_of(const struct pgoutput_message *begin)
{
    return (struct witness){.position = begin->lsn, .digest = begin->digest};
}

uint64_t history_releasable(const struct source_start *start)
{
    return start->witness.digest != 0 ? LESSER(start->position, start->witness.position) : start->position;
}

enum error_kind session_mismatch_kind(const struct session *self)
{
    return self->start->settings.rescan ? ERROR_GAP : ERROR_FATAL;
}

static bool refuse_history(struct session *self)
{
    return error_set(
        &self->source.error, ERROR_GAP,
        "the server was restored or promoted, so its log is not the one that was read; " RESCAN_REMEDY);
}

/* Without a witness, only the timeline and the log's length can show it. */
static bool is_plainly_another_log(const struct session *self, const struct server *server)
{
    const struct witness *witness = &self->start->witness;
    return witness->digest != 0
               ? server->log_end <= witness->position
               : server->timeline != self->stored.timeline || server->log_end < self->position;
}

bool session_check_slot(struct session *self, const struct server *server)
{
    struct error *error = &self->source.error;
    const char *name = self->database.held_name;
    bool is_same_cluster = server->system_identifier == self->stored.system_identifier;
    uint64_t releasable = history_releasable(self->start);
    struct slot_status slot;
    if (!is_same_cluster || server->database_oid != self->stored.database_oid)
        return error_set(error, session_mismatch_kind(self),
                         "this is another %s than the feed began on; check the URL, or " RESCAN_REMEDY,
                         is_same_cluster ? "database" : "cluster (its system identifier differs)");
    if (!slot_read(&self->database, &slot))
        return false;
    if (!slot.exists)
        return error_set(error, ERROR_GAP,
                         "the replication slot %s is missing, so changes may be lost; " RESCAN_REMEDY, name);
    if (slot.is_lost)
        return error_set(error, ERROR_GAP,
                         "the replication slot %s was invalidated, and its log is gone; raise "
                         "max_slot_wal_keep_size, and " RESCAN_REMEDY,
                         name);
    if (is_plainly_another_log(self, server))
        return refuse_history(self);
    if (slot.confirmed > releasable)
        return error_set(error, ERROR_SINK_BEHIND,
                         "the replication slot %s is at " LSN_FORMAT ", ahead of this sink at " LSN_FORMAT
                         ", so changes were skipped; " RESCAN_REMEDY,
                         name, LSN_PARTS(slot.confirmed), LSN_PARTS(releasable));
    return slot.reader == 0 ||
           error_set(error, ERROR_TRANSIENT, "the replication slot %s is busy with process %u", name,
                     slot.reader);
}

/* Gives the first transaction's, or none once the server has decoded past `position` without finding one. */
static struct witness read_first_witness(struct session *self, struct replication *reader, uint64_t position)
{
    while (!database_failed(&self->database)) {
        struct pgoutput_message message;
        if (replication_read(reader)) {
            if (pgoutput_parse(reader->message, &message) && message.kind == PGOUTPUT_BEGIN)
                return witness_of(&message);
            replication_consume(reader);
        } else if (database_failed(&self->database)) {
            session_explain_read_failure(self, reader);
        } else if (reader->server_position > position) {
            break;
        } else if (!self->host.keep_waiting(&self->host)) {
            error_set(&self->source.error, ERROR_TRANSIENT, "stopped while waiting for PostgreSQL");
        } else {
            replication_keep_alive(reader, clock_steady_ns());
            poll(&(struct pollfd){.fd = PQsocket(reader->connection), .events = POLLIN}, 1, WAIT_STEP_MS);
        }
    }
    return (struct witness){0};
}

bool session_prove_history(struct session *self)
{
    struct witness stored = self->start->witness;
    if (stored.digest == 0)
        return true;
    struct replication reader = {0};
    replication_start(&reader, &self->database, self->request.publication, stored.position);
    struct witness found = read_first_witness(self, &reader, stored.position);
    replication_close(&reader);
    struct slot_status slot;
    slot_wait_until_free(&self->database, reader.process, NEVER, &slot);
    if (database_failed(&self->database))
        return false;
    return (found.position == stored.position && found.digest == stored.digest) || refuse_history(self);
}
