#include "control/sinks/tables/table.h"

#include "control/sinks/tables/scans.h"
#include "control/sinks/tables/snapshot.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

#define IDLE_CHECK_INTERVAL_NS (60 * SECOND)
#define RETRY_INTERVAL_NS (5 * SECOND)
#define WARNING_INTERVAL_NS (600 * SECOND)
#define HOLD_PATIENCE_NS (300 * SECOND)

struct lake_table *table_create(struct stage_context *context, const char *topic)
{
    struct lake_table *self = NEW(struct lake_table);
    *self = (struct lake_table){.context = context, .state.topic = text_copy(topic)};
    return self;
}

static void close_table(struct lake_table *self)
{
    upkeep_close(&self->upkeep, self->context);
    open_table_close(self->open);
    self->open = NULL;
}

void table_destroy(struct lake_table *self)
{
    close_table(self);
    table_state_free(&self->state);
    free(self->trouble);
    free(self->transient);
    free(self);
}

static void stop(struct lake_table *self, const struct error *error)
{
    int64_t now_ns = clock_steady_ns();
    char *trouble =
        text_format("table %s is stopped, and its changes wait: %s. If that cannot be undone, remove "
                    "the table and rescan it, with --rescan-table or `tidemark feed rescan --table`",
                    self->state.topic, error->text);
    if (self->trouble == NULL || strcmp(self->trouble, trouble) != 0 || now_ns >= self->next_warning_ns) {
        log_warning("%s%s", self->context->host->label, trouble);
        self->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
    }
    free(self->trouble);
    self->trouble = trouble;
    self->next_check_ns = now_ns + RETRY_INTERVAL_NS;
}

static void end_call(struct lake_table *self, bool has_succeeded, const struct error *error)
{
    if (has_succeeded) {
        const struct iceberg_snapshot *snapshot = open_table_snapshot(self->open);
        self->snapshot_id = snapshot != NULL ? snapshot->id : 0;
        self->snapshot_wall = open_table_wall(self->open);
    } else if (error->kind == ERROR_TRANSIENT) {
        self->transient = text_copy(error->text);
    } else {
        stop(self, error);
    }
    /* Row numbers start again when it is opened. */
    if (!has_succeeded || self->open->files.next_row > ENTRY_NUMBER_MASK / 2)
        close_table(self);
}

static bool has_chunks(const struct lake_table *self)
{
    VECTOR_EACH (file, self->state.waiting)
        if (file->is_scan)
            return true;
    return false;
}

/* Before its first layout there is no table. */
static bool can_be_at(const struct lake_table *self, int64_t wall)
{
    const struct table_state *state = &self->state;
    bool has_layout = false;
    VECTOR_EACH (mapping, state->columns.mappings)
        has_layout |= mapping->since < wall;
    return has_layout && table_state_hold_at(state, wall) == NULL && !table_state_is_divided_at(state, wall);
}

static bool needs_snapshot(const struct lake_table *self, struct table_turn turn)
{
    return turn.is_due && can_be_at(self, turn.complete) &&
           (table_state_has_news(&self->state, turn.complete) || self->state.lost_through != 0);
}

static bool needs_check(const struct lake_table *self, struct table_turn turn)
{
    return !table_state_is_gone(&self->state) &&
           (self->open == NULL || turn.is_last || clock_steady_ns() >= self->next_check_ns);
}

bool table_has_work(const struct lake_table *self, struct table_turn turn)
{
    if (self->trouble != NULL)
        return turn.is_last || clock_steady_ns() >= self->next_check_ns;
    return self->state.columns.mappings.count > 0 &&
           (needs_snapshot(self, turn) || has_chunks(self) || needs_check(self, turn));
}

static bool make_ready(struct lake_table *self, struct table_turn turn, struct error *error)
{
    if (self->open != NULL && !needs_snapshot(self, turn) && !needs_check(self, turn))
        return true;
    self->next_check_ns = clock_steady_ns() + IDLE_CHECK_INTERVAL_NS;
    if (self->open != NULL && iceberg_table_refresh(self->open->iceberg, error))
        return true;
    /* If it was removed, a rescan may have come already. */
    close_table(self);
    self->open = open_table_open(self->context, &self->state, self->newest_wall, error);
    return self->open != NULL;
}

static bool make_snapshot(struct lake_table *self, int64_t wall, struct error *error)
{
    self->newest_wall = GREATER(self->newest_wall, wall);
    if (!snapshot_make(self->open, wall, error))
        return false;
    if (open_table_wall(self->open) == wall) {
        self->counts.snapshots++;
        upkeep_note_snapshot(&self->upkeep);
    }
    return true;
}

static void resume(struct lake_table *self)
{
    log_info("%stable %s goes on", self->context->host->label, self->state.topic);
    free(self->trouble);
    self->trouble = NULL;
}

void table_rest(struct lake_table *self, struct table_turn turn)
{
    bool is_held = table_state_hold_at(&self->state, turn.complete) != NULL;
    self->held_ns = !is_held ? 0 : self->held_ns != 0 ? self->held_ns : clock_steady_ns();
    if (self->trouble == NULL && can_be_at(self, turn.complete) && self->state.lost_through == 0 &&
        !table_state_has_news(&self->state, turn.complete))
        table_state_apply(&self->state, turn.complete);
}

void table_advance(struct lake_table *self, struct table_turn turn)
{
    struct error error;
    turn.is_due |= self->trouble != NULL;
    bool has_succeeded = make_ready(self, turn, &error) &&
                         scans_upload_early(self->open, turn.complete, turn.is_spool_full, &error) &&
                         (!needs_snapshot(self, turn) || make_snapshot(self, turn.complete, &error));
    end_call(self, has_succeeded, &error);
    if (has_succeeded && self->trouble != NULL)
        resume(self);
    if (has_succeeded)
        table_rest(self, turn);
}

bool table_needs_upkeep(const struct lake_table *self)
{
    return self->open != NULL && upkeep_is_due(&self->upkeep, self->open);
}

void table_keep_up(struct lake_table *self, int64_t deadline_ns)
{
    struct error error;
    struct upkeep_turn turn = {deadline_ns, self->cut_snapshot, &self->counts};
    self->newest_wall = GREATER(self->newest_wall, self->state.applied);
    end_call(self, upkeep_run(&self->upkeep, self->open, turn, &error), &error);
}

static char *describe_trouble(const struct lake_table *self, bool is_last)
{
    if (self->trouble != NULL)
        return text_copy(self->trouble);
    if (self->held_ns == 0 || (!is_last && clock_steady_ns() - self->held_ns < HOLD_PATIENCE_NS))
        return NULL;
    return text_format(
        "table %s keeps an earlier snapshot: its columns have changed, and the feed has not yet "
        "got as far as its comparison of the catalog; let it run on",
        self->state.topic);
}

struct table_status table_status_of(const struct lake_table *self, bool is_last)
{
    struct table_status status = {.topic = text_copy(self->state.topic),
                                  .trouble = describe_trouble(self, is_last),
                                  .snapshot_id = self->snapshot_id,
                                  .snapshot_wall = self->snapshot_wall,
                                  .current_wall = self->state.applied,
                                  .counts = self->counts};
    VECTOR_EACH (file, self->state.waiting)
        status.waiting_bytes += file->bytes;
    VECTOR_EACH (file, self->state.pending)
        status.waiting_bytes += file->bytes;
    if (self->open == NULL)
        return status;
    VECTOR_EACH (file, *iceberg_table_files(self->open->iceberg)) {
        status.rows += (uint64_t)((*file)->rows - ((*file)->deletes != NULL ? (*file)->deletes->rows : 0));
        status.data_files++;
        status.delete_files += (*file)->deletes != NULL;
    }
    return status;
}
