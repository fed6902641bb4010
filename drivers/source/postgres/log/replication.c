#include "drivers/source/postgres/log/replication.h"

#include <stdio.h>

#include "drivers/source/postgres/connection/transcoder.h"
#include "drivers/source/postgres/log/pgoutput.h"
#include "drivers/source/postgres/slot/slot.h"
#include "drivers/system/clock.h"

#define DATA_HEADER_SIZE 25
#define KEEPALIVE_SIZE 18
#define STATUS_SIZE 34
#define STATUS_INTERVAL_NS SECOND
#define CONFIRM_PATIENCE_NS SECOND
/* The server sends each message alone. Waking a reader for each costs both sides more than the message. */
#define NAP_NS (200 * MICROSECOND)

/* A server that shuts down waits until its client has flushed all that was sent, or, if the client names no
 * flush position, received it. So only a confirmation names one. */
static void send_status(struct replication *self, uint64_t flushed)
{
    uint8_t status[STATUS_SIZE] = {'r'};
    store_be64(status + 1, flushed != 0 ? flushed : self->server_position);
    store_be64(status + 9, flushed);
    store_be64(status + 17, flushed);
    store_be64(status + 25, (uint64_t)(clock_wall_ns() / MICROSECOND - POSTGRES_EPOCH_US));
    /* A failure shows at the next read, with the server's own words. */
    if (PQputCopyData(self->connection, (char *)status, sizeof status) == 1)
        PQflush(self->connection);
}

/* A client counts as a synchronous standby only while its last status names a flush position. The second
 * status ends that at once, so that the feed does not take the place of a real one. */
void replication_confirm(struct replication *self, uint64_t position)
{
    self->confirmed = position;
    if (self->connection != NULL && position != 0) {
        send_status(self, position);
        send_status(self, 0);
    }
}

/* The server starts where the slot is, if that is further on, and does not say so. Nobody else can move the
 * slot from now on. The next session finds the gap, and names it. */
static bool check_start(struct database *database, uint64_t position)
{
    struct slot_status slot;
    return slot_read(database, &slot) &&
           (slot.confirmed <= position ||
            error_set(database->error, ERROR_TRANSIENT, "another reader has moved the replication slot %s",
                      database->slot_name));
}

bool replication_start(struct replication *self, struct database *database, const char *publication,
                       uint64_t position)
{
    *self = (struct replication){.database = database, .confirmed = self->confirmed};
    PGconn *connection = server_connect(database, true, &self->process);
    char *spelled = transcoder_prepare(database, connection, publication);
    char *name = sql_identifier(spelled);
    struct buffer literal = {0}; /* the replication grammar has no backslash escapes */
    for (const char *at = name; *at != '\0'; at++)
        buffer_printf(&literal, *at == '\'' ? "%c'" : "%c", *at);
    if (database_execute(database, connection,
                         "START_REPLICATION SLOT \"%s\" LOGICAL " LSN_FORMAT
                         " (proto_version '1', publication_names '%s', messages 'true')",
                         database->slot_name, LSN_PARTS(position), buffer_text(&literal)) &&
        check_start(database, position))
        self->connection = connection;
    else
        PQfinish(connection);
    /* Status messages would fill the socket of a frozen server, and the next one would block. */
    PQsetnonblocking(self->connection, 1);
    buffer_free(&literal);
    free(name);
    free(spelled);
    replication_confirm(self, self->confirmed);
    return self->connection != NULL;
}

void replication_keep_alive(struct replication *self, int64_t now_ns)
{
    if (self->connection == NULL || now_ns < self->next_status_ns)
        return;
    self->next_status_ns = now_ns + STATUS_INTERVAL_NS;
    send_status(self, 0);
}

static bool fail(struct replication *self, int length)
{
    PGresult *result = length == -1 ? PQgetResult(self->connection) : NULL;
    snprintf(self->complaint, sizeof self->complaint, "%s", database_complaint(self->database, result));
    database_fail(self->database, self->connection, result);
    PQclear(result);
    return false;
}

bool replication_read(struct replication *self)
{
    for (bool has_read = false; self->message.length == 0;) {
        PQfreemem(self->frame);
        self->frame = NULL;
        int length = PQgetCopyData(self->connection, &self->frame, 1);
        const uint8_t *frame = (const uint8_t *)self->frame;
        if (LIKELY(length > DATA_HEADER_SIZE && frame[0] == 'w')) {
            self->message = slice_of(frame + DATA_HEADER_SIZE, (size_t)length - DATA_HEADER_SIZE);
            self->was_flowing = true;
        } else if (length >= KEEPALIVE_SIZE && frame[0] == 'k') {
            self->server_position = load_be64(frame + 1);
            if (frame[KEEPALIVE_SIZE - 1] != 0)
                send_status(self, 0);
        } else if (length == 0 && has_read) {
            self->napping = self->was_flowing;
            self->was_flowing = false;
            return false;
        } else if (length != 0 || !(has_read = PQconsumeInput(self->connection))) {
            return fail(self, length);
        }
    }
    return true;
}

int64_t replication_prepare_sleep(const struct replication *self, struct wait_set *set)
{
    if (self->connection == NULL)
        return 0;
    if (self->napping)
        return NAP_NS;
    wait_set_add(set, PQsocket(self->connection), POLLIN);
    return STATUS_INTERVAL_NS;
}

void replication_close(struct replication *self)
{
    int64_t deadline_ns = clock_steady_ns() + CONFIRM_PATIENCE_NS;
    struct slot_status slot;
    while (self->connection != NULL && slot_read(self->database, &slot) && slot.exists &&
           slot.confirmed < self->confirmed && clock_steady_ns() < deadline_ns)
        clock_sleep_ns(MILLISECOND);
    PQfreemem(self->frame);
    PQfinish(self->connection);
    *self = (struct replication){.process = self->process, .confirmed = self->confirmed};
}
