#include "dataplane/format/parquet/batch.h"

#include "frontier/base/utf8.h"

/* So that a batch stays in the cache. */
#define CELLS_MAX 4096
#define UNESCAPED_SIZE (64 * KIB)

static struct slice *cells_of(const struct batch *self, size_t column)
{
    return (struct slice *)self->cells.data + column * self->capacity;
}

static struct slice text_of(const char *text)
{
    return slice_of(text, strlen(text));
}

static struct slice cell_of(const struct value *value)
{
    return slice_of(value->state == VALUE_TEXT ? value->data : NULL, value->length);
}

static struct typed_column column_at(const struct batch *self, size_t column)
{
    return (struct typed_column){&parquet_writer_footer(self->writer)->schema.children.items[column],
                                 &self->plan->origin.layout.columns.items[column].type,
                                 &self->plan->shapes[column]};
}

static void append_text_item(struct buffer *items, struct slice text)
{
    size_t opened = parquet_item_open(items);
    text_append_utf8(items, text);
    parquet_item_close(items, opened);
}

static void keep_exact(struct batch *self, struct buffer *exact, size_t column, struct slice text)
{
    append_text_item(exact, text_of(self->plan->origin.layout.columns.items[column].name));
    append_text_item(exact, text);
    self->stand_ins++;
}

static struct slice null_if_empty(const struct buffer *buffer)
{
    return buffer->length > 0 ? buffer_slice(buffer) : PARQUET_NULL;
}

/* Of the columns at these places, or of the first `count`. */
static void build_old_row(struct batch *self, const struct value *row, const uint32_t *places, size_t count,
                          struct buffer *out)
{
    struct buffer exact = {0};
    for (size_t index = 0; index < count; index++) {
        size_t column = places != NULL ? places[index] : index;
        struct slice text = cell_of(&row[column]);
        self->converted.length = 0;
        enum fit fit = parquet_is_null(text) ? FIT_NONE
                                             : typed_value_append(&self->typing, column_at(self, column),
                                                                  text, &self->converted);
        parquet_item_append(out, fit == FIT_NONE ? PARQUET_NULL : parquet_value_in(&self->converted));
        if (fit != FIT_EXACT && !parquet_is_null(text))
            keep_exact(self, &exact, column, text);
    }
    parquet_item_append(out, null_if_empty(&exact));
    buffer_free(&exact);
}

static void add_change(struct batch *self, const struct change *change, size_t row)
{
    const struct layout *layout = &self->plan->origin.layout;
    for (size_t column = 0; column < layout->columns.count; column++) {
        cells_of(self, column)[row] = change->after != NULL ? cell_of(&change->after[column]) : PARQUET_NULL;
        if (UNLIKELY(change->after != NULL && change->after[column].state == VALUE_UNCHANGED))
            append_text_item(&self->unchanged[row], text_of(layout->columns.items[column].name));
    }
    self->operations[row] = change->after != NULL      ? OPERATION_UPSERT
                            : change->before != NULL   ? OPERATION_DELETE
                            : change->where.length > 0 ? OPERATION_DELETE_WHERE
                                                       : OPERATION_TRUNCATE;
    self->is_plain &= change->after != NULL;
    if (UNLIKELY(change->where.length > 0))
        text_append_utf8(&self->where[row], change->where);
    self->gaps[row] = change->follows_gap;
    store_le64(self->walls[row], (uint64_t)change->time.wall);
    store_le64(self->counters[row], change->time.logical);
    if (change->before == NULL)
        return;
    for (size_t index = 0; change->after == NULL && index < layout->key.count; index++)
        cells_of(self, layout->key.items[index])[row] = cell_of(&change->before[layout->key.items[index]]);
    if (change->moved && layout->key.count > 0)
        build_old_row(self, change->before, layout->key.items, layout->key.count, &self->moved_from[row]);
    if (self->plan->diff || layout->key.count == 0)
        build_old_row(self, change->before, NULL, layout->columns.count, &self->before[row]);
}

void batch_add(struct batch *self, const struct typed_plan *plan, struct parquet_writer *writer,
               struct raw_row row)
{
    size_t columns = plan->origin.layout.columns.count;
    size_t room = row.kind == RECORD_CHUNK_ROW ? row.bytes.length : 0;
    if (plan != self->plan || self->rows == self->capacity ||
        self->unescaped.length + room > self->unescaped.capacity)
        batch_flush(self);
    if (self->rows == 0) {
        self->plan = plan;
        self->writer = writer;
        self->is_plain = true;
        self->capacity = CLAMPED(CELLS_MAX / (columns + 1), 32, BATCH_ROWS);
        buffer_reserve(&self->cells, columns * self->capacity * sizeof(struct slice));
        buffer_reserve(&self->unescaped, GREATER(room, UNESCAPED_SIZE));
    }
    struct change change = {.time = row.time, .after = plan->workspace->after};
    /* It has the room, so it does not move, and keeps each line's decoded values. */
    struct buffer rest = {self->unescaped.data + self->unescaped.length, 0, room};
    INVARIANT(row.kind == RECORD_CHUNK_ROW ? line_split(row.bytes, plan->workspace->after, columns, &rest)
                                           : raw_row_split(row, columns, plan->workspace, &change));
    self->unescaped.length += rest.length;
    add_change(self, &change, self->rows++);
}

/* The text has padding after it. */
static inline bool is_utf8(struct slice text)
{
    uint64_t all = 0;
    size_t done = 0;
    for (; done + 8 <= text.length; done += 8)
        all |= load_le64(text.data + done);
    if (done < text.length)
        all |= load_le64(text.data + done) << (64 - 8 * (text.length - done));
    return LIKELY((all & UINT64_C(0x8080808080808080)) == 0) || utf8_is_valid(text);
}

/* One to eight digits, with no branch on their count, which cannot be foreseen. The text has padding after
 * it. */
static inline bool parse_few_digits(struct slice text, uint8_t *out)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    if (text.length - 1 >= 8)
        return false;
    uint64_t digits = (load_le64(text.data) ^ '0' * ones) << (64 - 8 * text.length);
    uint64_t pairs = (digits * 10 + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    uint64_t fours = (pairs * 100 + (pairs >> 16)) & UINT64_C(0x0000ffff0000ffff);
    store_le64(out, (uint32_t)(fours * 10000 + (fours >> 32)));
    return ((digits | (digits + 6 * ones)) & 0xf0 * ones) == 0;
}

/* Each of these replaces a column's texts with its values. */

static void convert_fixed(struct batch *self, size_t column, const struct parquet_field *field,
                          struct slice *cells)
{
    size_t width = parquet_field_width(field);
    bool is_integer = field->type == PARQUET_INT || field->type == PARQUET_LONG;
    uint8_t *out = buffer_reserve(&self->converted, self->rows * FIXED_WIDTH_MAX);
    for (size_t row = 0; row < self->rows; row++, out += FIXED_WIDTH_MAX) {
        if (parquet_is_null(cells[row]))
            continue;
        enum fit fit = is_integer && parse_few_digits(cells[row], out) ? FIT_EXACT
                                                                       : scalar_parse(field, cells[row], out);
        if (UNLIKELY(fit != FIT_EXACT))
            keep_exact(self, &self->exact[row], column, cells[row]);
        cells[row] = fit != FIT_NONE ? slice_of(out, width) : PARQUET_NULL;
    }
}

static void convert_any(struct batch *self, size_t column, struct slice *cells)
{
    struct typed_column typed = column_at(self, column);
    for (size_t row = 0; row < self->rows; row++) {
        if (parquet_is_null(cells[row]))
            continue;
        size_t start = self->converted.length;
        enum fit fit = typed_value_append(&self->typing, typed, cells[row], &self->converted);
        if (fit != FIT_EXACT)
            keep_exact(self, &self->exact[row], column, cells[row]);
        cells[row] = slice_of(fit != FIT_NONE ? "" : NULL, self->converted.length - start);
    }
    const uint8_t *at = parquet_value_in(&self->converted).data;
    for (size_t row = 0; row < self->rows; at += cells[row++].length)
        cells[row].data = parquet_is_null(cells[row]) ? NULL : at;
}

static void put_column(struct batch *self, size_t column)
{
    struct typed_column typed = column_at(self, column);
    struct slice *cells = cells_of(self, column);
    bool is_ready = typed.field->type == PARQUET_STRING && !is_stored_as_json(typed.type);
    for (size_t row = 0; is_ready && row < self->rows; row++)
        is_ready = is_utf8(cells[row]);
    self->converted.length = 0;
    if (parquet_field_width(typed.field) > 0 &&
        !(typed.type->kind == TYPE_DECIMAL && typed.field->type == PARQUET_DOUBLE))
        convert_fixed(self, column, typed.field, cells);
    else if (!is_ready)
        convert_any(self, column, cells);
    parquet_writer_put(self->writer, column, cells, self->rows);
}

/* Empties the buffers. */
static void put_nested(struct batch *self, size_t field, struct buffer *buffers)
{
    for (size_t row = 0, run; row < self->rows; row += run) {
        for (run = 1; buffers[row].length == 0 && row + run < self->rows && buffers[row + run].length == 0;)
            run++;
        parquet_writer_repeat(self->writer, field, null_if_empty(&buffers[row]), run);
        buffer_free(&buffers[row]);
    }
}

static void put_longs(struct batch *self, size_t field, uint8_t (*longs)[8])
{
    struct slice values[BATCH_ROWS];
    if (memcmp(longs, longs + 1, (self->rows - 1) * sizeof *longs) == 0) {
        parquet_writer_repeat(self->writer, field, slice_of(longs, 8), self->rows);
        return;
    }
    for (size_t row = 0; row < self->rows; row++)
        values[row] = slice_of(longs[row], 8);
    parquet_writer_put(self->writer, field, values, self->rows);
}

static void put_operations(struct batch *self, size_t own)
{
    for (size_t row = 0, run = self->is_plain ? self->rows : 1; row < self->rows; row += run) {
        parquet_writer_repeat(self->writer, own + OWN_OPERATION,
                              text_of(operation_names[self->operations[row]]), run);
        parquet_writer_repeat(self->writer, own + OWN_GAP, self->gaps[row] ? text_of("\1") : PARQUET_NULL,
                              run);
    }
}

void batch_flush(struct batch *self)
{
    if (self->rows == 0)
        return;
    const struct change_origin *origin = &self->plan->origin;
    size_t own = origin->layout.columns.count;
    bool has_key = origin->layout.key.count > 0;
    for (size_t column = 0; column < own; column++)
        put_column(self, column);
    put_nested(self, own + OWN_EXACT, self->exact);
    put_operations(self, own);
    put_longs(self, own + OWN_UPDATED, self->walls);
    put_longs(self, own + OWN_COUNTER, self->counters);
    parquet_writer_repeat(self->writer, own + OWN_SOURCE,
                          origin->source[0] != '\0' ? text_of(origin->source) : PARQUET_NULL, self->rows);
    put_nested(self, own + OWN_UNCHANGED, self->unchanged);
    put_nested(self, own + OWN_WHERE, self->where);
    if (has_key)
        put_nested(self, own + OWN_MOVED_FROM, self->moved_from);
    if (!has_key || self->plan->diff)
        put_nested(self, own + OWN_MOVED_FROM + has_key, self->before);
    self->rows = self->unescaped.length = 0;
}

void batch_trim(struct batch *self)
{
    buffer_free(&self->cells);
    buffer_free(&self->unescaped);
    buffer_free(&self->converted);
    typing_scratch_free(&self->typing);
}
