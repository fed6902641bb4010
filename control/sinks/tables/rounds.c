#include "control/sinks/tables/rounds.h"

#include "drivers/system/clock.h"
#include "drivers/system/log.h"

/* Of the snapshot interval, a round's compactions take one part in this many, or as long as its snapshots
 * did. */
#define UPKEEP_SHARE 4
#define UPKEEP_MIN_NS (100 * MILLISECOND)

struct round {
    struct rounds *rounds;
    struct table_turn turn;
    int64_t deadline_ns;
    VECTOR(struct lake_table *) tables;
};

/* The newest time at which all of a table's rows are in the journal, and show a state that its sources had.
 */
static int64_t complete_through(const struct rounds *self, const struct lake_table *table)
{
    return GREATER(self->journal->resolved, completeness_of(&self->complete, table->state.topic));
}

/* Of the tables that no scan holds back. */
static int64_t newest_complete(const struct rounds *self)
{
    return GREATER(self->journal->resolved, self->complete.wall);
}

static struct table_turn turn_of(const struct round *round, const struct lake_table *table)
{
    struct table_turn turn = round->turn;
    turn.complete = complete_through(round->rounds, table);
    return turn;
}

static struct store *home_of_cut(const struct rounds *self)
{
    return self->uses_spare ? self->spare : self->sink;
}

/* Returns whether there is another place to try. */
static bool turn_to_spare(struct rounds *self, const struct error *error)
{
    if (self->spare == NULL || self->uses_spare || error->kind == ERROR_TRANSIENT)
        return false;
    log_info("%sthe cut is kept in %s, as the sink does not take it: %.*s",
             self->journal->context->host->label, store_uri(self->spare), (int)strcspn(error->text, ";"),
             error->text);
    return self->uses_spare = true;
}

bool rounds_connect(struct rounds *self, struct error *error)
{
    const struct destination_host *host = self->journal->context->host;
    cut_free(&self->cut);
    if (!cut_load(&self->cut, home_of_cut(self), error))
        return turn_to_spare(self, error) && rounds_connect(self, error);
    if (self->cut.feed_id != 0 && self->cut.feed_id != host->feed_id)
        return error_set(
            error, ERROR_FATAL,
            "the tables in %s belong to another feed, whose state is not in %s; restore that state, or "
            "choose another sink, or remove those tables and " CUT_PATH,
            store_uri(self->sink), host->spool.root);
    VECTOR_EACH (entry, self->cut.tables) {
        struct lake_table *table = journal_find_table(self->journal, entry->topic);
        if (table != NULL)
            table->cut_snapshot = entry->snapshot_id;
    }
    return true;
}

/* Snapshots come early if the changes that they would take have grown as large as a spool. */
static struct table_turn plan_turn(const struct rounds *self, bool is_last)
{
    uint64_t scanned = 0;
    uint64_t ready = 0;
    VECTOR_EACH (table, self->journal->tables)
        for (size_t index = 0; (*table)->trouble == NULL && index < (*table)->state.waiting.count; index++) {
            const struct waiting_file *file = &(*table)->state.waiting.items[index];
            scanned += file->is_scan ? file->bytes : 0;
            ready += file->greatest_wall < complete_through(self, *table) ? file->bytes : 0;
        }
    uint64_t spool_size = self->journal->context->spool_size;
    bool is_time = clock_steady_ns() >= self->next_snapshots_ns || ready >= spool_size;
    return (struct table_turn){.is_due = is_last || (is_time && newest_complete(self) > self->snapshots_wall),
                               .is_spool_full = scanned >= spool_size,
                               .is_last = is_last};
}

static void advance_table(void *context, size_t number)
{
    struct round *round = context;
    table_advance(round->tables.items[number], turn_of(round, round->tables.items[number]));
}

static void keep_table_up(void *context, size_t number)
{
    struct round *round = context;
    table_keep_up(round->tables.items[number], round->deadline_ns);
}

/* A table that has left the feed is in no cut, nor is one that joins it later. */
static bool is_in_cut(const struct lake_table *table, int64_t wall)
{
    return !table_state_is_gone(&table->state) &&
           (table->state.applied != 0 || table->state.columns.mappings.items[0].since < wall);
}

static bool publish_cut(struct rounds *self, struct error *error)
{
    struct cut cut = {.feed_id = self->journal->context->host->feed_id, .wall = newest_complete(self)};
    bool is_whole = true;
    bool differs = false;
    VECTOR_EACH (each, self->journal->tables) {
        const struct lake_table *table = *each;
        if (!is_in_cut(table, cut.wall))
            continue;
        is_whole &= table->open != NULL && table->snapshot_id != 0 && table->snapshot_wall <= cut.wall &&
                    table->state.applied >= cut.wall && table->state.lost_through == 0;
        differs |= table->snapshot_id != table->cut_snapshot || self->cut.feed_id == 0;
        cut_add(&cut, table->state.topic, table->snapshot_id, table->state.columns.default_schema);
    }
    bool is_new = is_whole && (differs || cut.tables.count != self->cut.tables.count);
    bool is_stored = is_new && (cut_store(&cut, home_of_cut(self), error) ||
                                (turn_to_spare(self, error) && cut_store(&cut, self->spare, error)));
    cut_free(is_stored ? &self->cut : &cut);
    if (!is_stored)
        return !is_new;
    self->cut = cut;
    VECTOR_EACH (table, self->journal->tables)
        (*table)->cut_snapshot = (*table)->snapshot_id;
    return true;
}

/* What the tables have done is stored even if one has failed. */
static bool work_on_tables(struct round *round, void (*work)(void *context, size_t number),
                           struct error *error)
{
    struct journal *journal = round->rounds->journal;
    lanes_run(round->tables.count, work, round);
    bool is_sound = journal_store(journal, error) && journal_save(journal, error);
    VECTOR_EACH (table, round->tables) {
        if (is_sound && (*table)->transient != NULL)
            is_sound = error_set(error, ERROR_TRANSIENT, "%s", (*table)->transient);
        free((*table)->transient);
        (*table)->transient = NULL;
    }
    VECTOR_FREE(round->tables);
    return is_sound && publish_cut(round->rounds, error);
}

/* A round is a little late each time, which is not to add up. */
static void schedule_snapshots(struct rounds *self, int64_t began_ns)
{
    int64_t interval_ns = self->journal->context->options.snapshot_interval_ns;
    self->snapshots_wall = newest_complete(self);
    self->next_snapshots_ns = CLAMPED(self->next_snapshots_ns + interval_ns, began_ns + interval_ns * 3 / 4,
                                      began_ns + interval_ns);
}

static bool owes_snapshots(const struct rounds *self)
{
    VECTOR_EACH (table, self->journal->tables)
        if (table_state_has_news(&(*table)->state, complete_through(self, *table)))
            return true;
    return false;
}

bool rounds_run(struct rounds *self, bool is_last, struct error *error)
{
    int64_t began_ns = clock_steady_ns();
    struct round round = {.rounds = self, .turn = plan_turn(self, is_last)};
    self->journal->newest_wall = GREATER(self->journal->newest_wall, newest_complete(self));
    if (!journal_store(self->journal, error) || !journal_save(self->journal, error))
        return false;
    VECTOR_EACH (table, self->journal->tables)
        if (table_has_work(*table, turn_of(&round, *table)))
            *VECTOR_PUSH(round.tables) = *table;
        else
            table_rest(*table, turn_of(&round, *table));
    if (!work_on_tables(&round, advance_table, error))
        return false;
    if (round.turn.is_due)
        schedule_snapshots(self, began_ns);
    rounds_report(self, false);
    if (round.turn.is_due || !owes_snapshots(self))
        self->journal->context->host->note_current(self->journal->context->host);

    int64_t now_ns = clock_steady_ns();
    int64_t share_ns = self->journal->context->options.snapshot_interval_ns / UPKEEP_SHARE;
    round.deadline_ns =
        is_last ? NEVER : now_ns + GREATER(GREATER(share_ns, UPKEEP_MIN_NS), now_ns - began_ns);
    VECTOR_EACH (table, self->journal->tables)
        if (table_needs_upkeep(*table))
            *VECTOR_PUSH(round.tables) = *table;
    return round.tables.count == 0 || work_on_tables(&round, keep_table_up, error);
}

void rounds_report(const struct rounds *self, bool is_last)
{
    struct destination_host *host = self->journal->context->host;
    struct table_report report = {.resolved = newest_complete(self),
                                  .pace_ns = self->journal->context->options.snapshot_interval_ns};
    VECTOR_EACH (each, self->journal->tables) {
        const struct lake_table *table = *each;
        bool has_news = table_state_has_news(&table->state, complete_through(self, table));
        if (table->state.columns.mappings.count == 0 || (table_state_is_gone(&table->state) && !has_news))
            continue;
        *VECTOR_PUSH(report.tables) = table_status_of(table, is_last);
        report.resolved = LESSER(report.resolved, table->state.applied);
        report.owed_files += has_news ? GREATER(table->state.waiting.count, 1) : 0;
    }
    host->report_tables(host, report);
}
