#include "tests/simulation/replica.h"

#include <inttypes.h>

void replica_free(struct replica *self)
{
    VECTOR_FREE(self->unresolved);
    for (unsigned table = 0; table < TABLES; table++)
        VECTOR_FREE(self->tables[table].rows);
}

static void seed_tables(struct replica *self)
{
    for (unsigned index = 0; index < TABLES; index++) {
        const struct joining *joining = &self->database->joinings[index];
        struct replica_table *table = &self->tables[index];
        if (!joining->joined || joining->scanned || table->seeded)
            continue;
        table->seeded = true;
        const struct row *rows = joining->rows;
        for (unsigned slot = 0; slot < SLOTS; slot++)
            if (rows[slot].version != 0)
                *VECTOR_PUSH(table->rows) = rows[slot];
    }
}

/* NULL if there is none. */
static const struct logged_change *next_owed(const struct replica *self)
{
    const struct database *database = self->database;
    for (size_t index = self->next_change; index < database->changes.count; index++)
        if (change_is_owed(database, &database->changes.items[index]))
            return &database->changes.items[index];
    return NULL;
}

static void follow_log(struct replica *self, const struct sink_row *row)
{
    const struct logged_change *change = &self->database->changes.items[row->change];
    REQUIRE(change == next_owed(self),
            "guarantee 3: shard %u: a change of transaction %u is resolved before an earlier one", row->shard,
            change->position);
    REQUIRE((change->position == self->position) == (row->time.wall == self->wall),
            "shard %u: transaction %u does not have one wall of its own", row->shard, change->position);
    self->next_change = (size_t)row->change + 1;
    self->position = change->position;
    self->wall = row->time.wall;
    self->tables[row->table].awaits_scan |= change->follows_rewrite;
}

/* Returns the row that it removes, or zeros. A bag's row is known by its version. */
static struct row take_out(struct replica_table *table, const struct sink_row *row)
{
    for (size_t index = 0; index < table->rows.count; index++) {
        struct row old = table->rows.items[index];
        if (row->key >= 0 ? old.key == (uint32_t)row->key : old.version == row->before.row.version) {
            table->rows.items[index] = table->rows.items[--table->rows.count];
            return old;
        }
    }
    return (struct row){0};
}

static void replay(struct replica *self, const struct sink_row *row)
{
    struct replica_table *table = &self->tables[row->table];
    table->has_shown = true;
    if (row->change >= 0 && !self->database->is_inexact)
        follow_log(self, row);
    else
        table->awaits_scan = false;
    if (row->truncate) {
        table->rows.count = 0;
        return;
    }
    struct row old = take_out(table, row);
    if (!row->after.present) {
        self->last_deleted = old;
        return;
    }
    struct row *fresh = VECTOR_PUSH(table->rows);
    *fresh = row->after.row;
    if (row->has_unchanged)
        fresh->body_hash = row->moved_from >= 0 ? self->last_deleted.body_hash : old.body_hash;
}

static uint64_t digest(const struct row *rows, size_t count)
{
    uint64_t sum = 0;
    for (size_t index = 0; index < count; index++)
        if (rows[index].version != 0)
            sum += bytes_hash(&rows[index].body_hash, sizeof(uint64_t),
                              (uint64_t)rows[index].version << 32 | rows[index].key);
    return sum;
}

static void compare(const struct replica *self, unsigned index, uint64_t position)
{
    const struct replica_table *table = &self->tables[index];
    REQUIRE(digest(table->rows.items, table->rows.count) ==
                digest(database_state_at(self->database, position)->tables[index].rows, SLOTS),
            "guarantee 3: shard %u: the resolved rows of t%u are not its state at %" PRIu64,
            self->database->shard, index, position);
}

static int by_time(const void *a, const void *b)
{
    struct timestamp first = ((const struct sink_row *)a)->time;
    struct timestamp second = ((const struct sink_row *)b)->time;
    return timestamp_less(second, first) - timestamp_less(first, second);
}

static void replay_through(struct replica *self, int64_t wall)
{
    const struct database *database = self->database;
    REQUIRE(database->joinings[0].joined || database->scenario->initial_scan == INITIAL_SCAN_NO,
            "guarantee 3: a RESOLVED comes before the initial scan of shard %u", database->shard);
    seed_tables(self);
    VECTOR_SORT(self->unresolved, by_time);
    size_t kept = 0;
    VECTOR_EACH (row, self->unresolved)
        if (timestamp_less(timestamp_at(wall, 0), row->time))
            self->unresolved.items[kept++] = *row;
        else
            replay(self, row);
    self->unresolved.count = kept;

    const struct logged_change *next = next_owed(self);
    REQUIRE(next == NULL || next->position != self->position,
            "guarantee 3: shard %u: a RESOLVED splits transaction %" PRIu64, database->shard, self->position);
}

static void require_state(const struct replica *self, unsigned index)
{
    const struct joining *joining = &self->database->joinings[index];
    const struct replica_table *table = &self->tables[index];
    if (!self->database->is_inexact && joining->joined && (joining->is_first || table->has_shown) &&
        !table->awaits_scan)
        compare(self, index, GREATER(self->position, joining->position));
}

void replica_resolve(struct replica *self, int64_t wall)
{
    replay_through(self, wall);
    for (unsigned index = 0; index < TABLES; index++)
        require_state(self, index);
}

void replica_require_complete(const struct replica *self, unsigned table, int64_t wall)
{
    if (!self->database->joinings[table].joined)
        return;
    struct replica ahead = *self;
    VECTOR_COPY(ahead.unresolved, self->unresolved);
    for (unsigned index = 0; index < TABLES; index++)
        VECTOR_COPY(ahead.tables[index].rows, self->tables[index].rows);
    replay_through(&ahead, wall);
    require_state(&ahead, table);
    replica_free(&ahead);
}

void replica_require_caught_up(struct replica *self, uint64_t position, bool is_last)
{
    const struct logged_change *next = next_owed(self);
    REQUIRE(next == NULL || next->position > position,
            "shard %u: the feed has completed, but transaction %u is under no RESOLVED",
            self->database->shard, next->position);
    if (!is_last)
        return;
    REQUIRE(self->unresolved.count == 0, "shard %u: the feed has completed with rows above its last RESOLVED",
            self->database->shard);
    if (self->database->scenario->initial_scan == INITIAL_SCAN_ONLY)
        return;
    seed_tables(self);
    for (unsigned index = 0; index < TABLES; index++)
        compare(self, index, database_head(self->database));
}
