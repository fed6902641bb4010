/* A round is in one of these states:
 *
 *   NONE      There is no snapshot.
 *   AWAITED   The log is read up to the snapshot's lower bound.
 *   OPENING   Its tables are truncated, and their changes are noted. The log is read up to the upper bound.
 *   READING   Chunks are given in slices between transactions.
 *
 * Invariants:
 *   1. The snapshot shows all that was given before the round began.
 *   2. No row is read until the log has given all that the snapshot may show. So a row is either left out,
 *      since the log has given it whole, or is as it is now.
 *   3. A table without a key is read only if the log has not changed it between the bounds. */
#include "drivers/source/mysql/session/round.h"

#include <mysqld_error.h>

#include "drivers/source/mysql/catalog/debts.h"
#include "drivers/system/clock.h"

#define NOTED_BYTES_MAX (24 * MIB)
#define QUEUED_BYTES_MAX (16 * MIB)
#define FIRST_SCAN_DIRECT_NS (2 * SECOND) /* nobody waits for a new feed's changes yet */
#define HELD_SLICE_NS (2 * SECOND)        /* after each, the scan's progress is stored */
#define SNAPSHOT_LIFETIME_NS (300 * SECOND)
#define SNAPSHOT_AGE_MIN_NS (3 * SECOND) /* so that a restless catalog lets a scan get on */
#define LOG_TURN_SLICES 4                /* the longest that a log which is behind keeps a slice waiting */
#define READ_INTERVAL_NS MILLISECOND
#define FAILURES_BEFORE_LOCK 2
#define FAILURES_MAX 30

#define SIZES_SQL "SELECT TABLE_NAME, DATA_LENGTH FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s"

static bool is_owed(const struct mysql_table *table)
{
    return table->standing == STANDING_TAKEN && table->owes_scan && !table->is_unsettled &&
           !table->is_dropped && !table->is_leaving && table->trouble == NULL;
}

bool round_is_owed(const struct mysql_catalog *catalog)
{
    VECTOR_EACH (table, catalog->tables)
        if (is_owed(*table) && (!(*table)->is_scanned || (*table)->is_lost))
            return true;
    return false;
}

bool round_take_snapshot(struct round *self)
{
    INVARIANT(self->state == ROUND_NONE);
    struct view_wish wish = {.lanes = self->catalog->settings->scan_connections,
                             .given = &self->log->place.executed,
                             .wants_one_state = self->is_whole_export};
    unsigned most_failures = FAILURES_BEFORE_LOCK - 1;
    VECTOR_EACH (table, self->catalog->tables)
        if (is_owed(*table) && (*table)->shape.key.count == 0 && (*table)->failed_scans > most_failures) {
            wish.quiet_table = &(*table)->name;
            most_failures = (*table)->failed_scans;
        }
    self->state = ROUND_AWAITED;
    if (!read_views_open(&self->snapshot, self->client, wish))
        return false;
    gtid_set_assign(&self->unreached, &self->snapshot.shown);
    return true;
}

bool round_may_begin(struct round *self, const struct binlog_gtid *next)
{
    return gtid_set_reach(&self->unreached, &self->log->place.executed) ||
           (next != NULL && !gtid_set_has(&self->snapshot.shown, next)); /* 1 */
}

static struct round_table *entry_of(const struct round *self, uint32_t table)
{
    uint32_t place = table < self->places.count ? self->places.items[table] : 0;
    return place != 0 && self->tables.items[place - 1].job != NULL ? &self->tables.items[place - 1] : NULL;
}

/* Only for the order, and for showing progress. Until they are sorted, `chunks` has bytes. */
static void read_sizes(struct round *self, const char *database)
{
    char *literal = sql_quote_text(database);
    MYSQL_RES *result = sql_client_query(self->client, SIZES_SQL, literal);
    sql_client_forgive(self->client, ER_LOCK_WAIT_TIMEOUT);
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;) {
        const struct mysql_table *table =
            mysql_catalog_find(self->catalog, (struct table_name){(char *)database, row[0]});
        uint32_t place = table != NULL ? self->places.items[table->layout.table] : 0;
        if (place != 0 && row[1] != NULL)
            self->tables.items[place - 1].chunks = strtoull(row[1], NULL, 10);
    }
    mysql_free_result(result);
    free(literal);
}

static int compare_tables(const void *a, const void *b)
{
    const struct round_table *one = a;
    const struct round_table *other = b;
    if (one->table->holds_log != other->table->holds_log)
        return one->table->holds_log ? -1 : 1;
    return one->chunks != other->chunks ? (one->chunks < other->chunks ? -1 : 1)
                                        : table_name_compare(&one->table->name, &other->table->name);
}

static void choose_tables(struct round *self)
{
    struct text_list databases = {0};
    VECTOR_EACH (table, self->catalog->tables) {
        if (is_owed(*table)) {
            VECTOR_PUSH(self->tables)->table = *table;
            text_list_add(&databases, (*table)->name.database);
        }
        *VECTOR_PUSH(self->places) = is_owed(*table) ? (uint32_t)self->tables.count : 0;
    }
    text_list_drop_repeats(&databases);
    VECTOR_EACH (database, databases)
        read_sizes(self, *database);
    text_list_free(&databases);
    VECTOR_SORT(self->tables, compare_tables);
    VECTOR_EACH (entry, self->tables) {
        self->places.items[entry->table->layout.table] = (uint32_t)(entry - self->tables.items) + 1;
        entry->chunks =
            entry->chunks / LESSER(self->reader->board.chunk_bytes, self->reader->board.chunk_weight + 1) + 1;
    }
}

static struct layout copy_layout(const struct mysql_table *table)
{
    const struct layout *layout = &table->layout;
    struct layout copy = {
        .serial = layout->serial, .table = layout->table, .topic = text_copy(layout->topic)};
    for (size_t place = 0; place < layout->columns.count; place++)
        mysql_column_add_to_layout(&table->shape.columns.items[place], layout->columns.items[place].id, &copy)
            ->treatment = layout->columns.items[place].treatment;
    VECTOR_COPY(copy.key, layout->key);
    return copy;
}

static bool add_table(struct round *self, struct round_table *entry)
{
    struct mysql_table *table = entry->table;
    entry->cursor = text_list_copy(&table->cursor);
    entry->job =
        table_reader_add(self->reader, copy_layout(table), ranged_table_of(table->name, &table->shape),
                         &entry->cursor, self->charsets);
    if (entry->job == NULL)
        return false;
    sliced_scan_add_table(self->slices, &entry->job->layout);
    table->owes_truncate |= table->has_rows && table->shape.key.count == 0;
    table->has_rows = table->is_scanned = true;
    table->is_muted = table->is_lost = false;
    table->revision = ++self->catalog->last_serial;
    self->held_tables += table->holds_log;
    return true;
}

bool round_begin(struct round *self, bool is_first)
{
    const struct source_settings *settings = self->catalog->settings;
    INVARIANT(self->state == ROUND_AWAITED);
    self->reader =
        table_reader_create(&self->snapshot, settings->chunk_bytes, self->next_chunk, self->catalog->error);
    if (self->reader == NULL)
        return false;
    self->state = ROUND_OPENING;
    bool is_alone = settings->slice_ns == 0 || self->is_whole_export;
    struct slicing slicing = {.slice_ns = is_alone ? HELD_SLICE_NS : settings->slice_ns,
                              .direct_ns = is_first ? FIRST_SCAN_DIRECT_NS : 0,
                              .lanes = self->snapshot.lane_count,
                              .read_ahead_bytes = QUEUED_BYTES_MAX};
    self->slices = sliced_scan_create(&self->reader->reader, slicing, &self->done);
    self->began_ns = clock_steady_ns();
    gtid_set_assign(&self->unreached, &self->snapshot.limit);
    choose_tables(self);
    VECTOR_EACH (entry, self->tables)
        if (sql_client_failed(self->client) || !add_table(self, entry))
            return false;
    return true;
}

static void hold_log_next_time(struct round *self, struct mysql_table *table, const char *reason)
{
    if (!table->holds_log)
        host_tell(self->catalog->host, true, "table %s.%s %s, so all changes will wait while it is read",
                  table->name.database, table->name.name, reason);
    table->holds_log = true;
}

static void count_failure(struct round *self, struct mysql_table *table, const char *reason,
                          const char *remedy)
{
    table->is_lost = self->catalog->must_store = true;
    if (++table->failed_scans >= FAILURES_MAX)
        debts_give_up(self->catalog, table, reason, remedy);
}

void round_note(struct round *self, enum source_event_kind kind, const struct source_event *event)
{
    struct round_table *entry = entry_of(self, event->layout->table);
    if (entry == NULL || entry->table->is_lost || entry->is_emptied || self->is_crowded)
        return;
    struct mysql_table *table = entry->table;
    struct source_event change = *event;
    change.is_insert &= self->state == ROUND_READING; /* before that, the snapshot may have the row too */
    entry->is_emptied = kind == EVENT_TRUNCATE;
    if (kind == EVENT_CHANGE && table->shape.key.count == 0 && self->state == ROUND_OPENING) { /* 3 */
        count_failure(self, table,
                      "has no key, and is changed too often for a snapshot to be placed in the log",
                      "give it a primary key, grant the user LOCK TABLES");
    } else if (!sliced_scan_note(self->slices, kind, &change)) {
        debts_owe_scan(self->catalog, table, false);
        if (table->shape.key.count == 0)
            hold_log_next_time(self, table, "has no key, and is changed during its scan");
    }
    if (UNLIKELY(sliced_scan_noted_bytes(self->slices) > NOTED_BYTES_MAX))
        self->is_crowded = true;
}

/* Its chunks that wait are given empty. */
static void drop_chunks(struct round *self, struct round_table *entry)
{
    table_reader_abandon(self->reader, entry->job);
    sliced_scan_note(self->slices, EVENT_TRUNCATE, &(struct source_event){.layout = &entry->job->layout});
}

static void leave(struct round *self, struct round_table *entry)
{
    drop_chunks(self, entry);
    entry->job = NULL;
    entry->table->is_scanned = entry->table->is_lost = false;
    self->held_tables = 0;
    VECTOR_EACH (other, self->tables) {
        if (!other->table->holds_log)
            break;
        self->held_tables += other->job != NULL;
    }
}

static void leave_lost_tables(struct round *self)
{
    VECTOR_EACH (entry, self->tables)
        if (entry->job != NULL && entry->table->is_lost)
            leave(self, entry);
        else if (entry->job != NULL && entry->is_emptied)
            drop_chunks(self, entry);
}

static bool has_passed_limit(struct round *self)
{
    return self->is_whole_export ||
           (gtid_set_reach(&self->unreached, &self->log->place.executed) && self->log->early.count == 0 &&
            !log_offset_less(self->log->offset, self->snapshot.offset));
}

bool round_holds_log(const struct round *self)
{
    return self->state == ROUND_READING &&
           (self->held_tables > 0 || self->is_whole_export || self->catalog->settings->slice_ns == 0);
}

bool round_tend(struct round *self, int64_t now_ns, bool log_is_idle)
{
    if (self->is_crowded) {
        VECTOR_EACH (entry, self->tables)
            if (entry->job != NULL)
                drop_chunks(self, entry);
        return true;
    }
    if (self->state == ROUND_OPENING) {
        if (!has_passed_limit(self)) /* 2 */
            return false;
        leave_lost_tables(self);
        self->state = ROUND_READING;
        return table_reader_start(self->reader);
    }
    if (log_is_idle || now_ns >= self->next_read_ns) {
        self->next_read_ns = now_ns + READ_INTERVAL_NS;
        sliced_scan_read_ahead(self->slices);
    }
    if (!round_holds_log(self) &&
        !((log_is_idle || now_ns >= self->log_turn_end_ns) && sliced_scan_is_ready(self->slices)))
        return false;
    leave_lost_tables(self);
    return true;
}

static void finish(struct round *self, struct round_table *entry)
{
    struct mysql_table *table = entry->table;
    table->owes_scan = table->holds_log = false;
    table->failed_scans = 0;
    text_list_free(&table->cursor);
    mysql_table_reset_history(table);
    leave(self, entry);
}

/* A private key may be in no state file, so such a table resumes from its start. */
static bool can_resume(const struct round_table *entry)
{
    return entry->job->table.parts.count > 0 &&
           layout_key_column_with(&entry->job->layout, TREATMENT_HASHED) == NULL;
}

static void collect(struct round *self, struct round_table *entry)
{
    struct mysql_table *table = entry->table;
    enum job_outcome outcome = table_reader_collect(self->reader, entry->job, &self->done, &entry->cursor);
    if (outcome == JOB_FINISHED || entry->is_emptied) {
        finish(self, entry);
        return;
    }
    if (can_resume(entry)) {
        text_list_free(&table->cursor);
        table->cursor = text_list_copy(&entry->cursor);
    }
    if (outcome == JOB_FAILED && entry->job->trouble != NULL)
        debts_give_up(self->catalog, table, entry->job->trouble, "mend that");
    else if (outcome == JOB_FAILED)
        count_failure(self, table, "is altered time and again during its scan", "pause what alters it");
    if (outcome == JOB_FAILED) {
        table->is_unsettled = self->catalog->wants_comparison = true;
        leave(self, entry);
    }
}

static bool would_lose_work(const struct round *self, const struct round_table *entry)
{
    return entry->job != NULL && !can_resume(entry) && table_reader_has_begun(self->reader, entry->job);
}

bool round_end_slice(struct round *self, int64_t now_ns)
{
    bool has_tables = false;
    bool can_stop = true;
    VECTOR_EACH (entry, self->tables) {
        if (entry->job != NULL && !entry->table->is_lost && !self->is_crowded)
            collect(self, entry);
        if (self->is_crowded && would_lose_work(self, entry))
            hold_log_next_time(self, entry->table, "cannot be read before the log has changed too many rows");
        has_tables |= entry->job != NULL;
        can_stop &= !would_lose_work(self, entry);
    }
    int64_t age_ns = now_ns - self->began_ns;
    bool is_stale = age_ns >= SNAPSHOT_LIFETIME_NS ||
                    sliced_scan_noted_bytes(self->slices) > NOTED_BYTES_MAX / 2 ||
                    (age_ns >= SNAPSHOT_AGE_MIN_NS && round_is_owed(self->catalog));
    self->log_turn_end_ns = now_ns + LOG_TURN_SLICES * self->catalog->settings->slice_ns;
    return !has_tables || self->is_crowded || sliced_scan_is_finished(self->slices) ||
           (is_stale && can_stop && !round_holds_log(self));
}

void round_close(struct round *self)
{
    sliced_scan_destroy(self->slices);
    if (self->reader != NULL)
        self->next_chunk = table_reader_destroy(self->reader);
    read_views_close(&self->snapshot);
    VECTOR_EACH (entry, self->tables) {
        entry->table->is_scanned = entry->table->is_lost = false;
        text_list_free(&entry->cursor);
    }
    VECTOR_FREE(self->tables);
    VECTOR_FREE(self->places);
    VECTOR_FREE(self->done);
    gtid_set_free(&self->unreached);
    *self = (struct round){self->catalog, self->log, self->client, self->charsets,
                           .next_chunk = self->next_chunk};
}

uint64_t round_chunks_owed(const struct round *self)
{
    uint64_t chunks = 0;
    uint64_t tables = 0;
    VECTOR_EACH (entry, self->tables) {
        chunks += entry->chunks;
        tables += entry->job != NULL;
    }
    return tables > 0 ? GREATER(chunks - LESSER(span_set_size(&self->done), chunks), tables) : 0;
}

int64_t round_prepare_sleep(const struct round *self, int64_t now_ns, struct wait_set *set)
{
    if (self->state != ROUND_READING)
        return NEVER;
    if (sliced_scan_wants_input(self->slices))
        thread_group_prepare_sleep(&self->reader->board.group, set);
    return sliced_scan_prepare_sleep(self->slices, now_ns);
}
