#include "tests/simulation/database.h"

/* Shortly before 2024 begins, so that runs cross from one day's folder into the next. */
#define FIRST_WALL (INT64_C(1704067200) * SECOND - 300 * MILLISECOND)
#define BODY_STARTS 4096

struct slice row_body(const struct row *row)
{
    static uint8_t text[BODY_STARTS + VALUE_LENGTH_MAX];
    if (text[0] == 0)
        for (uint32_t index = 0; index < sizeof text; index++)
            text[index] = (uint8_t)('a' + bytes_hash(&index, sizeof index, 0) % 26);
    return slice_of(text + row->body_start, row->body_length);
}

void table_describe(const struct scenario *scenario, unsigned table, uint32_t schema, struct layout *layout)
{
    *layout = (struct layout){.serial = schema + 1, .table = table, .topic = text_format("t%u", table)};
    char *tag = text_format(TAG_COLUMN "%u", schema);
    layout_add_column(layout, "id", "n", 0);
    layout_add_column(layout, "version", "n", 0);
    layout_add_column(layout, "body", "t", 0);
    layout_add_column(layout, "origin", "t", 0);
    layout_add_column(layout, tag, "t", 0);
    free(tag);
    if (table_is_keyed(scenario, table))
        *VECTOR_PUSH(layout->key) = 0;
}

static struct database_state *current(const struct database *self)
{
    return &self->states.items[self->states.count - 1];
}

static void draw_body(const struct database *self, struct row *row)
{
    row->body_start = draw_below(BODY_STARTS);
    row->body_length = (uint32_t)(one_in(12)  ? (int64_t)self->scenario->value_length_most
                                  : one_in(8) ? draw_scaled(1, (int64_t)self->scenario->value_length_most)
                                              : draw_between(0, 8));
    row->body_hash = bytes_hash(row_body(row).data, row->body_length, 0);
}

static uint32_t unused_key(const struct table_state *table)
{
    uint32_t used = 0;
    for (const struct row *row = table->rows; row < table->rows + SLOTS; row++)
        used |= row->version != 0 ? 1U << row->key : 0;
    uint32_t key = draw_below(KEYS);
    while (used >> key & 1)
        key = (key + 1) % KEYS;
    return key;
}

static struct row new_row(const struct database *self, const struct table_state *table)
{
    struct row row = {.version = ++current(self)->last_version, .key = unused_key(table)};
    draw_body(self, &row);
    return row;
}

/* Rows change with nothing in the log. The change that follows tells the checker where that was. */
static void change_schema(struct database *self, struct table_state *table, struct logged_change *next)
{
    world.tallies[SEEN_SCHEMA_CHANGES]++;
    table->schema++;
    if (one_in(3))
        return;
    bool removes = one_in(2);
    next->follows_rewrite = true;
    table->rewrites++;
    table->removals += removes;
    for (struct row *row = table->rows; row < table->rows + SLOTS; row++)
        if (row->version != 0)
            row->version = removes && one_in(2) ? 0 : ++current(self)->last_version;
}

/* Like PostgreSQL, it may put the new version on another page. */
static void update(struct database *self, struct table_state *table, struct row *row,
                   struct logged_change *change)
{
    change->kind = CHANGE_UPDATE;
    change->after = *row;
    change->after.version = ++current(self)->last_version;
    change->keeps_body = one_in(2);
    if (!change->keeps_body)
        draw_body(self, &change->after);
    if (table_is_keyed(self->scenario, change->table) && one_in(3)) {
        change->after.key = unused_key(table);
        struct logged_change *departure = VECTOR_PUSH(self->changes);
        *departure = *change;
        departure->kind = CHANGE_MOVE_OUT;
        departure->logical--;
        change->kind = CHANGE_MOVE_IN;
        change->follows_rewrite = false;
    }
    struct row *other = &table->rows[draw_below(SLOTS)];
    *row = (struct row){0};
    row = other->version == 0 ? other : row;
    *row = change->after;
    table->last_slot = (uint32_t)(row - table->rows);
}

static void make_change(struct database *self, struct logged_change change)
{
    struct table_state *table = &current(self)->tables[change.table];
    table->exists = true;
    if (one_in(60))
        change_schema(self, table, &change);
    if (!one_in(3))
        table->last_slot = draw_below(SLOTS);
    struct row *row = &table->rows[table->last_slot];
    change.schema = table->schema;
    if (one_in(50)) {
        change.kind = CHANGE_TRUNCATE;
        memset(table->rows, 0, sizeof table->rows);
    } else if (row->version == 0) {
        change.kind = CHANGE_INSERT;
        change.after = *row = new_row(self, table);
    } else if (change.before = *row, one_in(4)) {
        change.kind = CHANGE_DELETE;
        *row = (struct row){0};
    } else {
        update(self, table, row, &change);
    }
    *VECTOR_PUSH(self->changes) = change;
}

/* Commit times are taken before the log is locked, so they are not in its order. */
uint64_t database_heartbeat(struct database *self)
{
    int64_t commit_time = database_clock(self) - (one_in(4) ? draw_scaled(1, 20 * MILLISECOND) : 0);
    *VECTOR_PUSH(self->history) = self->log.count;
    *VECTOR_PUSH(self->log) =
        (struct transaction){commit_time, self->changes.count, self->states.count - 1, false};
    return database_head(self);
}

uint64_t database_transact(struct database *self)
{
    if (one_in(4)) {
        database_heartbeat(self);
        self->log.items[self->log.count - 1].is_empty = true;
    }
    struct database_state state = *current(self);
    *VECTOR_PUSH(self->states) = state;
    uint32_t count = (uint32_t)draw_scaled(1, self->scenario->changes_most);
    for (uint32_t number = 1; number <= count; number++) {
        unsigned table = draw_below(self->scenario->tables);
        if (!state.tables[table].exists && !one_in(4))
            table = 0;
        make_change(self, (struct logged_change){
                              .position = (uint32_t)self->log.count, .logical = 2 * number, .table = table});
    }
    return database_heartbeat(self);
}

/* No version is used again, so a row shows which history it is from. */
void database_restore(struct database *self, uint64_t position)
{
    struct database_state state = *database_state_at(self, position);
    state.last_version = current(self)->last_version;
    *VECTOR_PUSH(self->states) = state;
    self->history.count = position + 1;
    self->released = LESSER(self->released, position);
    self->has_lost_slot |= self->slot_made_at > position;
    self->restores++;
    self->may_have_gap = self->is_inexact = true;
}

void database_init(struct database *self, const struct scenario *scenario, unsigned shard)
{
    *self = (struct database){.scenario = scenario, .shard = shard};
    self->clock_offset_ns = draw_between(-scenario->clock_spread_ns, scenario->clock_spread_ns);
    struct database_state *state = VECTOR_PUSH(self->states);
    for (struct table_state *table = state->tables; table < state->tables + scenario->tables; table++) {
        table->exists = table == state->tables || !one_in(4);
        for (unsigned rows = table->exists ? draw_below(SLOTS + 1) : 0; rows > 0; rows--)
            table->rows[rows - 1] = new_row(self, table);
    }
    database_heartbeat(self);
}

void database_free(struct database *self)
{
    VECTOR_FREE(self->log);
    VECTOR_FREE(self->history);
    VECTOR_FREE(self->changes);
    VECTOR_FREE(self->states);
}

int64_t database_clock(const struct database *self)
{
    return FIRST_WALL + world.now_ns + self->clock_offset_ns;
}
