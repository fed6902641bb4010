#include "drivers/source/postgres/session/side_scan.h"

#include "drivers/system/clock.h"

#define NOTED_BYTES_MAX (64 * MIB)
#define FIRST_SCAN_DIRECT_NS (2 * SECOND) /* nobody waits for a new feed's changes yet */
#define SNAPSHOT_AGE_MIN_NS (3 * SECOND)  /* so that a restless catalog lets a scan get on */
#define LOG_TURN_SLICES 4                 /* the longest that a log which is behind keeps a slice waiting */
#define READ_INTERVAL_NS MILLISECOND
#define POLL_INTERVAL_NS (200 * MILLISECOND)

void side_scan_start(struct side_scan *self, bool is_first)
{
    struct catalog_watch *watch = self->watch;
    const struct source_settings *settings = &watch->start->settings;
    struct slicing slicing = {.slice_ns = settings->slice_ns,
                              .direct_ns = is_first ? FIRST_SCAN_DIRECT_NS : 0,
                              .lanes = settings->scan_connections,
                              .read_ahead_bytes = READ_AHEAD_BYTES};
    self->slices = sliced_scan_create(&self->scan.reader, slicing, &watch->chunks_done);
    VECTOR_EACH (table, watch->stored.tables)
        if (table_owes_rows(table))
            sliced_scan_add_table(self->slices, &table->layout);
    self->began_ns = clock_steady_ns();
    self->awaited_xid = 0;
    watch->is_scanning = true;
}

void side_scan_close(struct side_scan *self)
{
    sliced_scan_destroy(self->slices);
    self->slices = NULL;
    scan_close(&self->scan);
}

static void end_scan(struct side_scan *self)
{
    side_scan_close(self);
    catalog_watch_end_scan(self->watch);
}

void side_scan_end_slice(struct side_scan *self, int64_t now_ns)
{
    struct catalog_watch *watch = self->watch;
    VECTOR_EACH (table, watch->stored.tables)
        if (catalog_watch_finish_table(watch, table))
            sliced_scan_remove_table(self->slices, table->layout.table);
    if (sliced_scan_is_finished(self->slices)) {
        end_scan(self);
        return;
    }
    self->log_goal = heartbeat_write(watch->heartbeat);
    self->log_turn_end_ns = now_ns + LOG_TURN_SLICES * watch->start->settings.slice_ns;
}

static bool wants_new_snapshot(const struct side_scan *self, int64_t now_ns)
{
    int64_t age_ns = now_ns - self->began_ns;
    return age_ns >= self->snapshot_lifetime_ns ||
           (age_ns >= SNAPSHOT_AGE_MIN_NS && self->watch->is_outdated) ||
           sliced_scan_noted_bytes(self->slices) > NOTED_BYTES_MAX / 2;
}

/* A new snapshot waits for open transactions. Until those are over, the old one is of more use. */
static void wind_down_if_free(struct side_scan *self, int64_t now_ns)
{
    struct database *database = self->watch->database;
    PGresult *result =
        database_query(database, database->catalog,
                       "SELECT pg_snapshot_xmin(s), pg_snapshot_xmax(s) FROM pg_current_snapshot() s");
    if (self->awaited_xid == 0)
        self->awaited_xid = result_number(result, 0, 1);
    if (result_number(result, 0, 0) >= self->awaited_xid)
        scan_wind_down(&self->scan);
    PQclear(result);
    self->next_poll_ns = now_ns + POLL_INTERVAL_NS;
}

void side_scan_tend(struct side_scan *self, int64_t now_ns, bool log_is_idle)
{
    if (!log_is_idle && now_ns < self->next_read_ns)
        return;
    self->next_read_ns = now_ns + READ_INTERVAL_NS;
    if (!self->scan.order.is_winding_down && now_ns >= self->next_poll_ns && wants_new_snapshot(self, now_ns))
        wind_down_if_free(self, now_ns);
    sliced_scan_read_ahead(self->slices);
}

bool side_scan_is_due(const struct side_scan *self, int64_t now_ns, uint64_t position)
{
    return (position >= self->log_goal || now_ns >= self->log_turn_end_ns) &&
           sliced_scan_is_ready(self->slices);
}

static void hold_log_next_time(struct side_scan *self, struct table *table, const char *reason)
{
    table->holds_log = true;
    database_notice(self->watch->database, true, "table %s %s, so all changes will wait while it is read",
                    table->sql_name, reason);
}

static void lose_table(struct side_scan *self, const struct layout *layout)
{
    VECTOR_EACH (table, self->watch->stored.tables) {
        if (table->layout.table != layout->table)
            continue;
        if (table->layout.key.count > 0) {
            scan_give_up_table(&self->scan, table);
        } else {
            table->lacks_rows = true;
            hold_log_next_time(self, table, "has no key, and is changed during its scan");
        }
    }
}

void side_scan_note(struct side_scan *self, enum source_event_kind kind, const struct source_event *event)
{
    if (UNLIKELY(!sliced_scan_note(self->slices, kind, event)))
        lose_table(self, event->layout);
    if (LIKELY(sliced_scan_noted_bytes(self->slices) <= NOTED_BYTES_MAX))
        return;
    VECTOR_EACH (ordered, self->scan.order.tables)
        if (table_owes_rows(ordered->table) && (scan_order_needs_snapshot(&self->scan.order, ordered) ||
                                                scan_is_in_pieces(&self->scan, ordered->table)))
            hold_log_next_time(self, ordered->table,
                               "cannot be read before the log has changed too many rows");
    end_scan(self);
}

int64_t side_scan_prepare_sleep(const struct side_scan *self, int64_t now_ns, struct wait_set *set)
{
    if (sliced_scan_wants_input(self->slices))
        scan_prepare_sleep(&self->scan, set);
    int64_t sleep_ns = sliced_scan_prepare_sleep(self->slices, now_ns);
    return now_ns < self->log_turn_end_ns ? LESSER(sleep_ns, self->log_turn_end_ns - now_ns) : sleep_ns;
}
