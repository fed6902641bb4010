#include "drivers/source/postgres/log/batch.h"

#include "drivers/source/postgres/connection/transcoder.h"
#include "drivers/source/postgres/slot/slot.h"
#include "drivers/system/clock.h"

#define FLOW_PATIENCE_NS (15 * SECOND)
#define COPY_HEADER_SIZE 19
#define ROW_HEADER_SIZE 6 /* the count of fields, and the one field's length */
#define COPY_TRAILER_SIZE 2

/* Compressed values and long transactions make a batch larger than its log, so the server has to bound it. */
#define SET_LIMIT_SQL                                                                            \
    "SELECT pg_catalog.set_config(name, '1GB', false) FROM pg_catalog.pg_settings WHERE name = " \
    "'temp_file_limit' AND setting::pg_catalog.int8 NOT BETWEEN 0 AND 1048576"

bool batch_connect(struct batch_reader *self, const struct database *database)
{
    *self = (struct batch_reader){.state = BATCH_BROKEN, .database = *database};
    self->database.error = &self->error;
    self->connection = server_connect(&self->database, false, &self->process);
    if (database_execute(&self->database, self->connection, SET_LIMIT_SQL) ||
        !database_forgive(&self->database, "42501"))
        return true;
    PGresult *limit = database_query(&self->database, self->connection, "SHOW temp_file_limit");
    bool is_unlimited = limit != NULL && strcmp(PQgetvalue(limit, 0, 0), "-1") == 0;
    PQclear(limit);
    return !is_unlimited;
}

void batch_begin(struct batch_reader *self, const char *publication, uint64_t slot_position, uint64_t start)
{
    char *spelled = transcoder_prepare(&self->database, self->connection, publication);
    char *name = sql_identifier(spelled);
    char *literal = sql_literal(name);
    char *sql =
        text_format("COPY (SELECT data FROM pg_catalog.pg_logical_slot_peek_binary_changes('%s', '" LSN_FORMAT
                    "', NULL, 'proto_version', '1', 'publication_names', %s, 'messages', 'true')) "
                    "TO STDOUT (FORMAT binary)",
                    self->database.slot_name, LSN_PARTS(start + BATCH_LOG_BYTES), literal);
    self->slot_position = slot_position;
    self->start = start;
    self->deadline_ns = NEVER;
    if (!database_failed(&self->database) && PQsendQuery(self->connection, sql))
        self->state = BATCH_GATHERING;
    free(sql);
    free(literal);
    free(name);
    free(spelled);
}

static void hang_up(struct batch_reader *self, enum batch_state state)
{
    if (self->state == BATCH_GATHERING)
        connection_cancel(self->connection);
    PQfinish(self->connection);
    self->connection = NULL;
    self->state = state;
}

/* Peeking starts wherever the slot is. Had another reader moved it, the batch would lack changes. */
static bool began_at_start(struct batch_reader *self)
{
    struct slot_status slot;
    return slot_read(&self->database, &slot) && slot.confirmed == self->slot_position;
}

/* Returns whether the server has answered. */
static bool take_answer(struct batch_reader *self)
{
    if (PQisBusy(self->connection))
        return false;
    PGresult *result = PQgetResult(self->connection);
    self->is_copying = PQresultStatus(result) == PGRES_COPY_OUT;
    if (!self->is_copying)
        hang_up(self, PQresultStatus(result) == PGRES_COMMAND_OK ? BATCH_WHOLE : BATCH_BROKEN);
    PQclear(result);
    return true;
}

/* The header comes with the first row, once all are gathered. */
static struct slice message_of(struct batch_reader *self, struct slice row)
{
    if (UNLIKELY(self->state == BATCH_GATHERING)) {
        self->state = BATCH_FLOWING;
        self->deadline_ns = clock_steady_ns() + FLOW_PATIENCE_NS;
        row = row.length > COPY_HEADER_SIZE && began_at_start(self) ? slice_after(row, COPY_HEADER_SIZE)
                                                                    : slice_of(NULL, 0);
    }
    if (LIKELY(row.length > ROW_HEADER_SIZE && load_be32(row.data + 2) == row.length - ROW_HEADER_SIZE))
        return slice_after(row, ROW_HEADER_SIZE);
    if (row.length != COPY_TRAILER_SIZE)
        hang_up(self, BATCH_BROKEN);
    return slice_of(NULL, 0);
}

struct slice batch_read(struct batch_reader *self)
{
    struct slice message = {0};
    for (bool has_read = false; message.length == 0 && self->state <= BATCH_FLOWING;) {
        PQfreemem(self->frame);
        self->frame = NULL;
        int length = self->is_copying ? PQgetCopyData(self->connection, &self->frame, 1) : 0;
        if (LIKELY(length > 0)) {
            message = message_of(self, slice_of(self->frame, (size_t)length));
        } else if (length == -1) {
            self->is_copying = false;
        } else if (length == 0 && !self->is_copying && take_answer(self)) {
            continue;
        } else if (length == 0 && has_read) {
            break;
        } else if (length < 0 || !(has_read = PQconsumeInput(self->connection))) {
            hang_up(self, BATCH_BROKEN);
        }
    }
    return message;
}

void batch_tend(struct batch_reader *self, int64_t now_ns)
{
    if (self->state != BATCH_GATHERING && self->state != BATCH_FLOWING)
        return;
    /* The relay may be held up from before the first row, and then only the socket shows that it has come. */
    if (self->deadline_ns == NEVER &&
        poll(&(struct pollfd){.fd = PQsocket(self->connection), .events = POLLIN}, 1, 0) > 0)
        self->deadline_ns = now_ns + FLOW_PATIENCE_NS;
    if (now_ns > self->deadline_ns)
        hang_up(self, BATCH_BROKEN);
}

int64_t batch_prepare_sleep(const struct batch_reader *self, struct wait_set *set)
{
    if (self->state > BATCH_FLOWING)
        return 0;
    wait_set_add(set, PQsocket(self->connection), POLLIN);
    return NEVER;
}

void batch_close(struct batch_reader *self)
{
    hang_up(self, BATCH_CLOSED);
    PQfreemem(self->frame);
    self->frame = NULL;
}
