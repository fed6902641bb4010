#include "drivers/source/postgres/scan/order.h"

static bool is_done(const struct scan_order *self, uint64_t chunk)
{
    return span_set_covers(&self->done, span_of(chunk, chunk + 1));
}

/* One that is not read by pages is one chunk, so no row of it moves to another. */
static bool is_reread(const struct leaf *leaf)
{
    return leaf->has_toast && leaf->access == ACCESS_BY_PAGES && leaf->chunk_pages != 0;
}

static struct ordered_table describe(const struct scan_order *self, struct table *table)
{
    struct ordered_table ordered = {.table = table};
    bool has_rereads = false;
    VECTOR_EACH (leaf, table->leaves)
        for (uint64_t chunk = leaf->first_chunk; chunk < leaf->first_chunk + leaf->chunks; chunk++) {
            bool was_done = is_done(self, chunk);
            has_rereads |= was_done && is_reread(leaf);
            ordered.chunks_left += !was_done;
            ordered.last_chunk = was_done ? ordered.last_chunk : chunk;
        }
    ordered.last_chunk = has_rereads ? ordered.last_chunk : 0;
    return ordered;
}

/* A table that is given up time and again must not keep the others from their turn. */
static int compare_turns(const void *a, const void *b)
{
    const struct ordered_table *left = a;
    const struct ordered_table *right = b;
    if (left->table->holds_log != right->table->holds_log)
        return left->table->holds_log ? -1 : 1;
    if (left->table->scans_given_up != right->table->scans_given_up)
        return left->table->scans_given_up < right->table->scans_given_up ? -1 : 1;
    if (left->chunks_left != right->chunks_left)
        return left->chunks_left < right->chunks_left ? -1 : 1;
    return table_compare_names(left->table, right->table);
}

void scan_order_init(struct scan_order *self, struct stored_catalog *stored, const struct span_set *done,
                     bool all_hold_log)
{
    *self = (struct scan_order){0};
    VECTOR_COPY(self->done, *done);
    VECTOR_EACH (table, stored->tables)
        if (table_owes_rows(table)) {
            *VECTOR_PUSH(self->tables) = describe(self, table);
            self->held += all_hold_log || table->holds_log;
        }
    VECTOR_SORT(self->tables, compare_turns);
}

void scan_order_free(struct scan_order *self)
{
    VECTOR_FREE(self->tables);
    VECTOR_FREE(self->done);
}

/* A bag's rows cannot replace their older selves, so its scan does not resume. */
bool scan_order_needs_snapshot(const struct scan_order *self, const struct ordered_table *table)
{
    return !table->table->lacks_rows &&
           (!self->is_past_held || (self->pass != PASS_CHUNKS && table->last_chunk != 0) ||
            (table->is_begun && table->table->layout.key.count == 0));
}

static bool is_in_pass(const struct scan_order *self, const struct ordered_table *ordered,
                       const struct leaf *leaf, uint64_t chunk)
{
    if (is_done(self, chunk))
        return self->pass == PASS_REREADS && is_reread(leaf) && ordered->last_chunk != 0;
    return self->pass == (chunk == ordered->last_chunk ? PASS_LAST_CHUNKS : PASS_CHUNKS);
}

static bool next_of_table(struct scan_order *self, struct ordered_table *ordered, struct scan_task *task)
{
    struct table *table = ordered->table;
    if (table->lacks_rows || (self->is_winding_down && !scan_order_needs_snapshot(self, ordered)))
        return false;
    for (; self->leaf_index < table->leaves.count; self->leaf_index++, self->chunk_index = 0) {
        const struct leaf *leaf = &table->leaves.items[self->leaf_index];
        while (self->chunk_index < leaf->chunks) {
            uint64_t index = self->chunk_index++;
            if (!is_in_pass(self, ordered, leaf, leaf->first_chunk + index))
                continue;
            *task = (struct scan_task){ordered, leaf, index, self->pass == PASS_REREADS};
            ordered->is_begun = true;
            return true;
        }
    }
    return false;
}

bool scan_order_next(struct scan_order *self, struct scan_task *task)
{
    for (size_t end = self->is_past_held ? self->tables.count : self->held; self->table_index < end;
         self->table_index++, self->leaf_index = 0, self->chunk_index = 0)
        if (next_of_table(self, &self->tables.items[self->table_index], task))
            return true;
    return false;
}

bool scan_order_next_pass(struct scan_order *self)
{
    if (self->is_past_held &&
        (self->pass == PASS_LAST_CHUNKS || (self->pass == PASS_CHUNKS && self->is_winding_down)))
        return false;
    self->is_past_held |= self->pass == PASS_LAST_CHUNKS;
    self->pass = self->pass == PASS_LAST_CHUNKS ? PASS_CHUNKS : self->pass + 1;
    self->table_index = self->is_past_held ? self->held : 0;
    return true;
}
