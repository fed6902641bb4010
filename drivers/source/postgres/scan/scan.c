#include "drivers/source/postgres/scan/scan.h"

#include <inttypes.h>

#include "drivers/source/postgres/catalog/lookalikes.h"
#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/source/postgres/scan/plan.h"

#define ROWS_BEFORE_NEXT_WORKER 256
#define GIVEN_UP_BEFORE_WARNING 3
#define JSON_BYTES_PER_COLUMN 16
#define JSON_BYTES_PER_ROW 70

/* The snapshot's catalog says what the table was; these functions say what it is now. After a rewrite the
 * snapshot would see an empty table, and after a rename the names would mean other things. The subquery takes
 * the locks, since LOCK needs a privilege on the whole table. */
#define CHUNK_PREAMBLE_SQL                                                                              \
    "SAVEPOINT chunk; SELECT (SELECT true FROM %s LIMIT 0) IS NULL "                                    \
    "AND %s::regclass::oid = %u AND pg_relation_filenode(%u) = %u "                                     \
    "AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = %u AND attnum > 0 AND NOT attisdropped " \
    "AND (pg_identify_object_as_address(1259, attrelid, attnum)).object_names[3] "                      \
    "IS DISTINCT FROM attname::text); "
/* Values such as a regclass are shown by the role's search path, as they are in the log. */
#define CHUNK_SETTINGS_SQL "SET LOCAL search_path TO DEFAULT; SET LOCAL enable_seqscan = %s; "

bool scan_open(struct scan *self, struct database *database, const char *snapshot,
               const struct source_settings *settings, int64_t lock_timeout_ns)
{
    *self = (struct scan){
        .database = database, .settings = settings, .transcodes = transcoder_encoding(database) != NULL};
    int64_t lock_timeout_ms = settings->initial_scan == INITIAL_SCAN_ONLY
                                  ? 0
                                  : CLAMPED(lock_timeout_ns / MILLISECOND, 1, INT32_MAX);
    char *literal = sql_literal(snapshot);
    for (; self->worker_count < settings->scan_connections && !database_failed(database);
         self->worker_count++) {
        PGconn *connection = self->workers[self->worker_count].connection = database_connect(database, false);
        database_execute(database, connection,
                         "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT %s; "
                         "SET LOCAL search_path = pg_catalog; SET LOCAL lock_timeout = %" PRId64,
                         literal, lock_timeout_ms);
    }
    if (database_forgive(database, "22023"))
        error_set(database->error, ERROR_TRANSIENT, "the connection that held a scan's snapshot was closed");
    free(literal);
    return !database_failed(database);
}

void scan_close(struct scan *self)
{
    for (unsigned worker = 0; worker < self->worker_count; worker++)
        PQfinish(self->workers[worker].connection);
    PQfreemem(self->line);
    transcoder_free(&self->transcoder);
    scan_order_free(&self->order);
    *self = (struct scan){.database = self->database, .settings = self->settings};
}

static bool is_done(const struct scan *self, uint64_t chunk)
{
    return span_set_covers(&self->order.done, span_of(chunk, chunk + 1));
}

/* Each truncate is a chunk of its own. */
static enum source_event_kind next_truncate(struct scan *self, struct source_event *event)
{
    static const enum source_event_kind steps[] = {EVENT_CHUNK_BEGIN, EVENT_CHUNK_TRUNCATE, EVENT_CHUNK_END};
    for (; self->table_index < self->stored->tables.count; self->table_index++, self->truncate_step = 0) {
        const struct table *table = &self->stored->tables.items[self->table_index];
        if (table->truncate_chunk != 0 && !is_done(self, table->truncate_chunk) &&
            self->truncate_step < COUNT_OF(steps)) {
            *event = (struct source_event){.layout = &table->layout, .chunk = table->truncate_chunk};
            if (table->limit.json != NULL)
                event->where = slice_of(table->limit.json, strlen(table->limit.json));
            self->needs_barrier = true;
            return steps[self->truncate_step++];
        }
    }
    return EVENT_END;
}

static void send_chunk_query(struct scan *self, struct scan_worker *worker)
{
    const struct leaf *leaf = worker->task.leaf;
    uint64_t index = worker->task.index;
    struct buffer sql = {0};
    bool by_pages = leaf->access == ACCESS_BY_PAGES;
    bool through_root = leaf->access == ACCESS_THROUGH_ROOT;
    char *literal = sql_literal(through_root ? worker->table->sql_name : leaf->sql_name);
    if (PQtransactionStatus(worker->connection) == PQTRANS_INERROR)
        buffer_append_text(&sql, "ROLLBACK TO chunk; RELEASE chunk; ");
    buffer_printf(&sql, CHUNK_PREAMBLE_SQL CHUNK_SETTINGS_SQL "COPY (SELECT ", leaf->rows_sql, literal,
                  through_root ? worker->table->oid : leaf->oid, leaf->oid, leaf->filenode, leaf->oid,
                  by_pages ? "off" : "on");
    VECTOR_EACH (column, worker->table->layout.columns) {
        char *name =
            column->treatment == TREATMENT_EXCLUDED ? text_copy("NULL") : sql_identifier(column->name);
        buffer_printf(&sql, "%s%s", column == worker->table->layout.columns.items ? "" : ", ", name);
        free(name);
    }
    buffer_printf(&sql, " FROM %s", leaf->rows_sql);
    if (by_pages)
        buffer_printf(&sql, " AND ctid >= '(%" PRIu64 ",0)'", index * leaf->chunk_pages);
    if (index + 1 < leaf->chunks)
        buffer_printf(&sql, " AND ctid < '(%" PRIu64 ",0)'", (index + 1) * leaf->chunk_pages);
    if (worker->table->limit.sql != NULL && worker->table->limit.sql[0] != '\0')
        buffer_printf(&sql, " AND (%s)", worker->table->limit.sql);
    if (worker->task.is_reread)
        buffer_printf(&sql, " AND pg_catalog.age(xmin) <= pg_catalog.age('%u'::pg_catalog.xid)",
                      worker->table->scan_xmin);
    buffer_append_text(&sql, ") TO STDOUT");
    if (self->transcodes)
        buffer_printf(&sql, " (ENCODING '%s')", transcoder_encoding(self->database));
    buffer_append_text(&sql, "; ROLLBACK TO chunk; RELEASE chunk");
    if (!PQsendQuery(worker->connection, buffer_text(&sql)))
        database_fail(self->database, worker->connection, NULL);
    worker->state = WORKER_WAITING;
    worker->is_void = worker->has_begun = false;
    buffer_free(&sql);
    free(literal);
}

static bool start_chunk(struct scan *self, struct scan_worker *worker)
{
    struct scan_task *task = &worker->task;
    if (!scan_order_next(&self->order, task))
        return false;
    self->needs_barrier |= task->is_reread;
    worker->table = task->of->table;
    worker->chunk = task->is_reread ? 0 : task->leaf->first_chunk + task->index;
    worker->gives_pieces = task->leaf->chunk_pages == 0;
    send_chunk_query(self, worker);
    return true;
}

void scan_give_up_table(struct scan *self, struct table *table)
{
    if (table->lacks_rows)
        return;
    table->lacks_rows = true;
    bool persists = ++table->scans_given_up >= GIVEN_UP_BEFORE_WARNING;
    database_notice(self->database, persists, "table %s was rewritten or altered during its scan%s",
                    table->sql_name,
                    persists ? ", time and again, and no RESOLVED can pass until it is read; pause what "
                               "changes it, or leave it out with --exclude"
                             : "; the other tables go on");
}

/* Takes over the finding. An export ends before a table could rejoin it. */
static void note_trouble(struct scan *self, struct table *table, char *finding)
{
    if (self->settings->initial_scan == INITIAL_SCAN_ONLY) {
        error_set(self->database->error, ERROR_FATAL, "%s", finding);
        free(finding);
        return;
    }
    table->lacks_rows = true;
    troubles_add(&self->stored->troubles, (struct trouble){table->oid, finding, true});
}

/* Returns whether the error was the table's own. */
static bool blame_table(struct scan *self, struct table *table)
{
    if (!trouble_is_own(self->database))
        return false;
    note_trouble(self, table, trouble_of_error(self->database, table->sql_name));
    return true;
}

/* False if the table or its filter is gone. */
static bool describe_rows(struct scan *self, PGconn *connection, struct table *table)
{
    char *filter = restriction_filter_sql(self->database, connection, table);
    bool is_there = true;
    VECTOR_EACH (leaf, table->leaves) {
        free(leaf->rows_sql);
        leaf->rows_sql =
            leaf->is_scanned ? restriction_rows_sql(self->database, connection, table, leaf, filter) : NULL;
        is_there &= !leaf->is_scanned || leaf->rows_sql != NULL;
    }
    free(filter);
    return is_there;
}

static void examine_table(struct scan *self, PGconn *connection, struct table *table)
{
    struct database *database = self->database;
    bool has_lookalikes = lookalikes_are_possible(database, &table->layout);
    bool takes_locks = has_lookalikes || table->filter_listing != 0;
    VECTOR_EACH (leaf, table->leaves)
        takes_locks |= leaf->access == ACCESS_THROUGH_ROOT;
    if (takes_locks)
        database_execute(database, connection, "SAVEPOINT examining");
    bool is_there = describe_rows(self, connection, table);
    char *pair = is_there && has_lookalikes ? lookalikes_find(database, connection, table) : NULL;
    if (pair != NULL)
        note_trouble(self, table, pair);
    if (database_forgive_missing(database) || (!is_there && !database_failed(database)))
        scan_give_up_table(self, table);
    blame_table(self, table);
    if (takes_locks)
        database_execute(database, connection, "ROLLBACK TO examining; RELEASE examining");
}

static enum source_event_kind examine_tables(struct scan *self)
{
    VECTOR_EACH (table, self->stored->tables)
        if (table_owes_rows(table) && !database_failed(self->database))
            examine_table(self, self->workers[0].connection, table);
    return database_failed(self->database) ? EVENT_ERROR : EVENT_END;
}

static void take_error(struct scan *self, struct scan_worker *worker, const PGresult *result)
{
    database_fail(self->database, worker->connection, result);
    worker->is_void |= (worker->state == WORKER_WAITING && database_forgive_missing(self->database)) ||
                       blame_table(self, worker->table);
}

/* A line may be twice as long as its values, by its escapes. The limit is on the values. */
static bool is_too_large(struct scan *self, struct scan_worker *worker, struct slice line)
{
    const struct layout *layout = &worker->table->layout;
    struct value *row = memory_zeroed(layout->columns.count, sizeof *row);
    struct buffer scratch = {0};
    size_t size = 0;
    if (stored_catalog_has_several(self->stored) && line_split(line, row, layout->columns.count, &scratch))
        size = row_concealed_size(layout, row);
    worker->is_void = size > self->settings->max_row_bytes;
    if (worker->is_void)
        note_trouble(self, worker->table, trouble_of_size(worker->table->sql_name, layout, row, size));
    buffer_free(&scratch);
    free(row);
    return worker->is_void;
}

static enum source_event_kind take_result(struct scan *self, struct scan_worker *worker,
                                          struct source_event *event)
{
    PGresult *result = PQgetResult(worker->connection);
    ExecStatusType status = PQresultStatus(result);
    enum source_event_kind kind = EVENT_NONE;
    if (result == NULL) {
        worker->state = worker->gives_pieces && !worker->is_void ? WORKER_BEFORE_BARRIER : WORKER_IDLE;
        kind = EVENT_CHUNK_END;
    } else if (status == PGRES_COPY_OUT) {
        worker->state = WORKER_COPYING;
        worker->has_begun = !worker->is_void;
        worker->piece_bytes = 0;
        event->chunk = worker->gives_pieces ? 0 : worker->chunk;
        kind = EVENT_CHUNK_BEGIN;
    } else if (status == PGRES_TUPLES_OK) {
        worker->is_void = !result_flag(result, 0, 0);
    } else if (status == PGRES_FATAL_ERROR) {
        take_error(self, worker, result);
    }
    PQclear(result);
    if (!worker->is_void)
        return kind;
    scan_give_up_table(self, worker->table);
    return kind == EVENT_CHUNK_END && worker->has_begun ? EVENT_CHUNK_DISCARD : EVENT_NONE;
}

static struct slice line_in_utf8(struct scan *self, size_t length)
{
    if (LIKELY(!self->transcodes))
        return slice_of(self->line, length);
    self->transcoder.output.length = 0;
    transcoder_append(&self->transcoder, self->database, slice_of(self->line, length));
    return buffer_slice(&self->transcoder.output);
}

/* False if the next event is to come from the server. */
static bool step_pieces(struct scan *self, struct scan_worker *worker, struct source_event *event,
                        enum source_event_kind *kind)
{
    switch (worker->state) {
    case WORKER_COPYING:
        if (worker->piece_bytes < self->settings->chunk_bytes || worker->is_void)
            return false;
        worker->state = WORKER_BETWEEN_PIECES;
        *kind = EVENT_CHUNK_END;
        return true;
    case WORKER_BETWEEN_PIECES:
        worker->state = self->may_start ? WORKER_COPYING : worker->state;
        worker->piece_bytes = event->chunk = 0;
        *kind = self->may_start ? EVENT_CHUNK_BEGIN : EVENT_NONE;
        return true;
    case WORKER_BEFORE_BARRIER:
        worker->state = WORKER_BEFORE_CHUNK;
        *kind = EVENT_BARRIER;
        return true;
    case WORKER_BEFORE_CHUNK:
        worker->state = WORKER_IN_CHUNK;
        event->chunk = worker->chunk;
        *kind = EVENT_CHUNK_BEGIN;
        return true;
    case WORKER_IN_CHUNK:
        worker->state = WORKER_IDLE;
        *kind = EVENT_CHUNK_END;
        return true;
    default:
        return false;
    }
}

static enum source_event_kind step_worker(struct scan *self, struct scan_worker *worker,
                                          struct source_event *event)
{
    enum source_event_kind of_pieces = EVENT_NONE;
    if (UNLIKELY(worker->gives_pieces) && step_pieces(self, worker, event, &of_pieces))
        return of_pieces;
    for (bool has_read = false; !database_failed(self->database);) {
        int length = worker->state == WORKER_COPYING ? PQgetCopyData(worker->connection, &self->line, 1) : 0;
        if (LIKELY(length > 0 && !worker->is_void)) {
            event->new_row = line_in_utf8(self, (size_t)length);
            if (UNLIKELY(worker->gives_pieces))
                worker->piece_bytes += (size_t)length + JSON_BYTES_PER_ROW +
                                       JSON_BYTES_PER_COLUMN * worker->table->layout.columns.count;
            if (LIKELY(event->new_row.length <= self->settings->max_row_bytes) ||
                !is_too_large(self, worker, event->new_row))
                return EVENT_CHUNK_ROW;
        }
        if (length > 0) {
            PQfreemem(self->line);
            self->line = NULL;
        } else if (length == -1) {
            worker->state = WORKER_FINISHING;
        } else if (worker->state == WORKER_IDLE) {
            if (!self->may_start || !start_chunk(self, worker))
                return self->may_start ? EVENT_END : EVENT_NONE;
        } else if (length == 0 && worker->state != WORKER_COPYING && !PQisBusy(worker->connection)) {
            enum source_event_kind kind = take_result(self, worker, event);
            if (kind != EVENT_NONE)
                return kind;
        } else if (length == 0 && has_read) {
            return EVENT_NONE;
        } else {
            has_read = (length == 0 && PQconsumeInput(worker->connection)) ||
                       database_fail(self->database, worker->connection, NULL);
        }
    }
    return EVENT_ERROR;
}

/* A scan that winds down does not wait for a lock. */
static bool can_be_left(const struct scan *self, const struct scan_worker *worker)
{
    return worker->state == WORKER_WAITING && self->order.is_winding_down &&
           !scan_order_needs_snapshot(&self->order, worker->task.of);
}

static enum source_event_kind next_in_workers(struct scan *self, struct source_event *event)
{
    bool all_ended = true;
    for (unsigned tried = 0; tried <= self->worker_count && self->worker_count > 0; tried++) {
        if (tried > 0 || ++self->rows_in_a_row == ROWS_BEFORE_NEXT_WORKER) {
            self->current = (self->current + 1) % self->worker_count;
            self->rows_in_a_row = 0;
        }
        struct scan_worker *worker = &self->workers[self->current];
        enum source_event_kind kind = step_worker(self, worker, event);
        if (kind != EVENT_NONE && kind != EVENT_END) {
            event->lane = self->current;
            event->layout = &worker->table->layout;
            return kind;
        }
        all_ended &= kind == EVENT_END || can_be_left(self, worker);
    }
    return all_ended ? EVENT_END : EVENT_NONE;
}

static enum source_event_kind read_next(struct chunk_reader *reader, bool may_start,
                                        struct source_event *event)
{
    struct scan *self = (struct scan *)reader;
    PQfreemem(self->line);
    self->line = NULL;
    self->may_start = may_start;
    for (;;) {
        enum source_event_kind kind = LIKELY(self->stage == STAGE_CHUNKS) ? next_in_workers(self, event)
                                      : self->stage == STAGE_TRUNCATES    ? next_truncate(self, event)
                                                                          : examine_tables(self);
        if (LIKELY(kind != EVENT_END))
            return kind;
        if (self->stage != STAGE_CHUNKS)
            self->stage++;
        else if (!scan_order_next_pass(&self->order))
            return EVENT_END;
        reader->holds_log = !self->order.is_past_held;
        if (self->needs_barrier) {
            self->needs_barrier = false;
            return EVENT_BARRIER;
        }
    }
}

void scan_begin(struct scan *self, struct stored_catalog *stored, const struct span_set *done)
{
    self->reader = (struct chunk_reader){.next = read_next, .holds_log = true};
    self->stored = stored;
    scan_plan(self->database, self->workers[0].connection, stored, self->settings->chunk_bytes);
    scan_order_init(&self->order, stored, done, self->settings->slice_ns == 0);
}

void scan_wind_down(struct scan *self)
{
    self->order.is_winding_down = true;
}

bool scan_is_in_pieces(const struct scan *self, const struct table *table)
{
    for (const struct scan_worker *worker = self->workers; worker < self->workers + self->worker_count;
         worker++)
        if (worker->state != WORKER_IDLE && worker->gives_pieces && worker->table == table)
            return true;
    return false;
}

void scan_prepare_sleep(const struct scan *self, struct wait_set *set)
{
    for (const struct scan_worker *worker = self->workers; worker < self->workers + self->worker_count;
         worker++)
        if (worker->state != WORKER_IDLE && worker->state != WORKER_BETWEEN_PIECES)
            wait_set_add(set, PQsocket(worker->connection), POLLIN);
}
