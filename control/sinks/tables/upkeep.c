#include "control/sinks/tables/upkeep.h"

#include "drivers/system/clock.h"

#define DEAD_PERCENT 30 /* of a file's rows, at which it is written again */
/* Files are of one tier if their sizes are within this factor, and this many of a tier are merged. So a row
 * is written once more for each tier, and a reader opens a few files of each. */
#define TIER_FACTOR 8
#define FIRST_TIER_SIZE (128 * KIB)
#define TIERS 4
#define EXPIRIES_PER_RETENTION 10
#define SWEEP_INTERVAL_NS (6 * (3600 * SECOND))

static uint64_t live_bytes(const struct file_set *files, const struct data_file *file)
{
    return (uint64_t)((double)file->bytes * (double)file_set_live_rows(files, file) / (double)file->rows);
}

/* TIERS for a file that is large enough. */
static unsigned tier_of(uint64_t bytes)
{
    unsigned tier = 0;
    for (uint64_t limit = FIRST_TIER_SIZE; tier < TIERS && bytes >= limit; limit *= TIER_FACTOR)
        tier++;
    return tier;
}

/* A small file's dead rows cost a reader less than its rewriting would cost, again and again. */
static bool is_worn(const struct file_set *files, const struct data_file *file)
{
    return file->bytes >= FIRST_TIER_SIZE &&
           (file->rows - file_set_live_rows(files, file)) * 100 >= file->rows * DEAD_PERCENT;
}

/* The source's files of a tier, or with TIERS its worn ones, as far as they fit one. `count` is of all. */
static struct data_files gather(const struct file_set *files, const char *source, unsigned tier,
                                size_t *count)
{
    struct data_files chosen = {0};
    uint64_t bytes = 0;
    *count = 0;
    VECTOR_EACH (file, files->files) {
        if (strcmp((*file)->source, source) != 0 ||
            !(tier < TIERS ? tier_of(live_bytes(files, *file)) == tier : is_worn(files, *file)))
            continue;
        ++*count;
        bytes += live_bytes(files, *file);
        if (chosen.count == 0 || bytes <= DATA_FILE_SIZE)
            *VECTOR_PUSH(chosen) = *file;
    }
    return chosen;
}

static struct data_files choose_files(const struct open_table *table, int64_t wall)
{
    struct mappings mappings = columns_mappings_before(&table->state->columns, wall);
    struct data_files chosen = {0};
    for (unsigned tier = 0; tier <= TIERS && chosen.count == 0; tier++)
        for (size_t index = 0, count = 0; index < mappings.count && chosen.count == 0; index++) {
            chosen = gather(&table->files, mappings.items[index]->source, tier, &count);
            if (count < (tier < TIERS ? TIER_FACTOR : 1))
                VECTOR_FREE(chosen);
        }
    VECTOR_FREE(mappings);
    return chosen;
}

static void end_compaction(struct upkeep *self, struct stage_context *context)
{
    context->compactions -= self->compaction != NULL;
    rewrite_close(self->compaction);
    self->compaction = NULL;
}

/* Each holds a row group and a part in memory, so only a few may outlast their turns. */
static bool begin_compaction(struct upkeep *self, struct open_table *table, struct error *error)
{
    if (table->context->compactions >= 2 * TABLE_LANES)
        return true;
    struct data_files files = choose_files(table, table->state->applied);
    self->is_compact = files.count == 0;
    if (!self->is_compact)
        self->compaction = rewrite_begin(table, files, table->state->applied, error);
    table->context->compactions += self->compaction != NULL;
    VECTOR_FREE(files);
    return self->is_compact || self->compaction != NULL;
}

static bool compact(struct upkeep *self, struct open_table *table, struct upkeep_turn turn,
                    struct error *error)
{
    if (self->compaction != NULL && !rewrite_is_valid(self->compaction))
        end_compaction(self, table->context);
    for (bool is_done = true; is_done && !self->is_compact && clock_steady_ns() < turn.deadline_ns;) {
        if (self->compaction == NULL && !begin_compaction(self, table, error))
            return false;
        if (self->compaction == NULL)
            return true;
        if (!rewrite_run(self->compaction, turn.deadline_ns, &is_done, error) ||
            (is_done && !open_table_commit(table, table->state->applied, true, error)))
            return false;
        if (is_done) {
            turn.counts->compactions++;
            turn.counts->compacted_bytes += rewrite_bytes(self->compaction);
            end_compaction(self, table->context);
        }
    }
    return true;
}

static int64_t expiry_ms(const struct open_table *table)
{
    return (clock_wall_ns() - table->context->options.retention_ns) / MILLISECOND;
}

/* An idle table is written to only once more, when all its earlier snapshots can go. */
static bool is_expiry_due(const struct upkeep *self, const struct open_table *table)
{
    return clock_steady_ns() >= self->next_expiry_ns && iceberg_table_snapshots(table->iceberg)->count > 1 &&
           (self->has_committed || open_table_snapshot(table)->time_ms < expiry_ms(table));
}

static bool sweep(struct upkeep *self, struct open_table *table, struct iceberg_removed *removed,
                  struct error *error)
{
    struct text_list spared = {0};
    VECTOR_EACH (file, table->state->pending)
        text_list_add(&spared, file->path);
    if (self->compaction != NULL)
        text_list_add(&spared, rewrite_path(self->compaction));
    self->next_sweep_ns = clock_steady_ns() + SWEEP_INTERVAL_NS;
    table->files.has_left_orphans = false;
    bool is_swept = iceberg_table_remove_orphans(table->iceberg, &spared, removed, error);
    text_list_free(&spared);
    return is_swept;
}

void upkeep_note_snapshot(struct upkeep *self)
{
    self->has_committed = true;
    self->is_compact = false;
}

bool upkeep_is_due(const struct upkeep *self, const struct open_table *table)
{
    return table->state->lost_through == 0 && (!self->is_compact || is_expiry_due(self, table));
}

bool upkeep_run(struct upkeep *self, struct open_table *table, struct upkeep_turn turn, struct error *error)
{
    struct iceberg_removed removed = {0};
    bool is_sound = compact(self, table, turn, error);
    if (is_sound && is_expiry_due(self, table)) {
        self->next_expiry_ns =
            clock_steady_ns() + table->context->options.retention_ns / EXPIRIES_PER_RETENTION;
        is_sound =
            iceberg_table_expire(table->iceberg, expiry_ms(table), turn.kept_snapshot, &removed, error);
    }
    if (is_sound && self->has_committed &&
        (table->files.has_left_orphans || clock_steady_ns() >= self->next_sweep_ns))
        is_sound = sweep(self, table, &removed, error);
    self->has_committed = false;
    turn.counts->expired_snapshots += removed.snapshots;
    turn.counts->removed_files += removed.files;
    return is_sound;
}

void upkeep_close(struct upkeep *self, struct stage_context *context)
{
    end_compaction(self, context);
    *self = (struct upkeep){0};
}
