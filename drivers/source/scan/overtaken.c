#include "drivers/source/scan/overtaken.h"

#include "frontier/schema/row.h"

#define FIRST_CAPACITY 64

static struct overtaken_key key_of(const struct layout *layout, const struct value *row)
{
    struct overtaken_key key = {.digest = {1, 2}};
    VECTOR_EACH (index, layout->key)
        for (size_t half = 0; half < COUNT_OF(key.digest); half++)
            key.digest[half] = bytes_hash(row[*index].data, row[*index].length, key.digest[half]);
    key.digest[0] |= 1;
    return key;
}

/* Its place, or the empty one that it would take. */
static struct overtaken_key *find(const struct overtaken *self, const struct overtaken_key *key)
{
    for (size_t place = key->digest[1];; place++) {
        struct overtaken_key *found = &self->keys[place & (self->capacity - 1)];
        if (found->digest[0] == 0 || memcmp(found->digest, key->digest, sizeof key->digest) == 0)
            return found;
    }
}

/* For both keys of a change. */
static void make_room(struct overtaken *self)
{
    if (self->count + 2 <= self->capacity / 4 * 3)
        return;
    struct overtaken_key *old = self->keys;
    size_t old_capacity = self->capacity;
    self->capacity = GREATER(2 * old_capacity, FIRST_CAPACITY);
    self->keys = memory_zeroed(self->capacity, sizeof *old);
    self->bytes += (self->capacity - old_capacity) * sizeof *old;
    for (size_t place = 0; place < old_capacity; place++)
        if (old[place].digest[0] != 0)
            *find(self, &old[place]) = old[place];
    free(old);
}

static struct overtaken_key *add(struct overtaken *self, struct overtaken_key key, bool *is_new)
{
    struct overtaken_key *found = find(self, &key);
    *is_new = found->digest[0] == 0;
    if (*is_new) {
        *found = key;
        self->count++;
    }
    return found;
}

/* Fills what `row` lacks from the tuple, and returns whether it still lacks something. */
static bool fill_from(struct value *row, size_t columns, const struct buffer *tuple)
{
    struct value earlier[COLUMNS_MAX];
    struct slice bytes = buffer_slice(tuple);
    bool has_earlier = tuple_split(&bytes, earlier, columns);
    bool is_partial = false;
    for (size_t index = 0; index < columns; index++) {
        if (row[index].state == VALUE_UNCHANGED && has_earlier)
            row[index] = earlier[index];
        is_partial |= row[index].state == VALUE_UNCHANGED;
    }
    return is_partial;
}

/* `row` is NULL if the log has deleted it. Returns whether the snapshot is still needed for it. */
static bool update_partial_row(struct overtaken *self, uint32_t place, struct value *row, size_t columns)
{
    struct buffer *kept = &self->partial_rows.items[place - 1];
    struct buffer tuple = {0};
    if (row != NULL && fill_from(row, columns, kept))
        tuple_join(row, columns, &tuple);
    self->bytes += tuple.capacity - kept->capacity;
    buffer_free(kept);
    *kept = tuple;
    return tuple.length > 0;
}

void overtaken_note(struct overtaken *self, const struct source_event *change)
{
    const struct layout *layout = change->layout;
    size_t columns = layout->columns.count;
    struct value before[COLUMNS_MAX];
    struct value after[COLUMNS_MAX];
    struct slice old_row = change->old_row;
    struct slice new_row = change->new_row;
    bool has_old = tuple_split(&old_row, before, columns);
    bool has_new = tuple_split(&new_row, after, columns);
    /* If the snapshot has an inserted key, the log has deleted it since. */
    if (change->is_insert || (!has_old && !has_new))
        return;
    bool is_partial = has_new && row_fill_unchanged(columns, after, has_old ? before : after);

    make_room(self);
    bool is_new = false;
    struct overtaken_key *from = add(self, key_of(layout, has_old ? before : after), &is_new);
    if (is_new && is_partial) {
        (void)VECTOR_PUSH(self->partial_rows);
        self->bytes += sizeof(struct buffer);
        from->was = from->now = (uint32_t)self->partial_rows.count;
    }
    uint32_t place = from->now;
    from->now = 0;
    if (place == 0)
        return;
    struct overtaken_key to = key_of(layout, has_new ? after : before);
    if (update_partial_row(self, place, is_partial ? after : NULL, columns))
        add(self, to, &is_new)->now = place;
}

bool overtaken_correct(struct overtaken *self, const struct layout *layout, struct slice *line)
{
    size_t columns = layout->columns.count;
    struct value scanned[COLUMNS_MAX];
    struct value row[COLUMNS_MAX];
    if (self->count == 0 || !line_split(*line, scanned, columns, &self->scratch))
        return true;
    struct overtaken_key key = key_of(layout, scanned);
    const struct overtaken_key *found = find(self, &key);
    if (LIKELY(found->digest[0] == 0))
        return true;
    struct slice tuple =
        found->was != 0 ? buffer_slice(&self->partial_rows.items[found->was - 1]) : slice_of(NULL, 0);
    if (!tuple_split(&tuple, row, columns))
        return false;
    for (size_t index = 0; index < columns; index++)
        if (row[index].state == VALUE_UNCHANGED)
            row[index] = scanned[index];
    self->line.length = 0;
    line_join(row, columns, &self->line);
    *line = buffer_slice(&self->line);
    return true;
}

void overtaken_free(struct overtaken *self)
{
    VECTOR_EACH (row, self->partial_rows)
        buffer_free(row);
    VECTOR_FREE(self->partial_rows);
    buffer_free(&self->scratch);
    buffer_free(&self->line);
    free(self->keys);
    *self = (struct overtaken){0};
}
