#include "drivers/source/mysql/scan/ranges.h"

#include <inttypes.h>

#include "drivers/source/mysql/values/scanned_row.h"

#define NUMBER_MAX (INT64_MAX / 4)

/* The others do not compare with a literal as their index orders them. */
static bool can_bound(const struct mysql_column *column)
{
    switch (column->kind) {
    case KIND_INTEGER:
    case KIND_DECIMAL:
    case KIND_DATE:
    case KIND_DATETIME:
    case KIND_TIMESTAMP:
    case KIND_CHAR:
    case KIND_VARCHAR:
    case KIND_UUID:
    case KIND_INET4:
    case KIND_INET6:
        return true;
    default:
        return false;
    }
}

struct ranged_table ranged_table_of(struct table_name name, const struct table_shape *shape)
{
    struct ranged_table self = {.columns = mysql_columns_copy(&shape->columns),
                                .name = sql_quote_table(name.database, name.name)};
    VECTOR_EACH (place, shape->key)
        self.columns.items[*place].is_in_key = true;
    for (size_t part = 0;
         part < shape->ordered_parts && can_bound(&shape->columns.items[shape->key.items[part]]); part++)
        *VECTOR_PUSH(self.parts) = shape->key.items[part];
    self.is_numbered = self.parts.count == 1 && shape->key.count == 1 &&
                       shape->columns.items[self.parts.items[0]].kind == KIND_INTEGER;
    char *index = sql_quote_name(self.parts.count > 0 ? shape->key_index : "");
    self.from =
        self.parts.count > 0 ? text_format("%s FORCE INDEX (%s)", self.name, index) : text_copy(self.name);
    free(index);
    struct buffer selected = {0};
    scanned_row_select(&self.columns, &selected);
    self.selected = buffer_text(&selected);
    return self;
}

void ranged_table_free(struct ranged_table *self)
{
    mysql_columns_free(&self->columns);
    VECTOR_FREE(self->parts);
    free(self->name);
    free(self->from);
    free(self->selected);
}

/* DDL that rebuilds the table fails the snapshot by itself. A rename does not. */
bool ranged_table_lock(const struct ranged_table *self, struct sql_client *client)
{
    sql_client_run(client, "SELECT 1 FROM %s LIMIT 0", self->name);
    MYSQL_RES *result = sql_client_query(client, "SHOW COLUMNS FROM %s", self->name);
    bool is_same = result != NULL && mysql_num_rows(result) == self->columns.count;
    for (size_t place = 0; is_same && place < self->columns.count; place++)
        is_same = strcmp(sql_next_row(result)[0], self->columns.items[place].name) == 0;
    mysql_free_result(result);
    return is_same;
}

static void append_part(const struct ranged_table *self, size_t part, struct buffer *sql)
{
    char *name = sql_quote_name(self->columns.items[self->parts.items[part]].name);
    buffer_append_text(sql, name);
    free(name);
}

/* Spelled out, since a comparison of rows does not narrow an index's range. */
static void append_condition(const struct ranged_table *self, const struct text_list *bound, bool is_lower,
                             struct buffer *sql)
{
    size_t parts = LESSER(bound->count, self->parts.count);
    buffer_append_text(sql, parts > 0 ? "(" : "TRUE");
    for (size_t last = 0; last < parts; last++)
        for (size_t part = 0; part <= last; part++) {
            const char *comparison = part < last ? "=" : is_lower ? ">" : last + 1 < parts ? "<" : "<=";
            buffer_append_text(sql, part > 0 ? " AND " : last > 0 ? " OR " : "");
            append_part(self, part, sql);
            buffer_printf(sql, " %s %s", comparison, bound->items[part]);
        }
    buffer_append_text(sql, parts > 0 ? ")" : "");
}

static char *literal_of(const struct mysql_column *column, const char *value, size_t length)
{
    if (column->kind == KIND_INTEGER || column->kind == KIND_DECIMAL)
        return text_format("%.*s", (int)strspn(value, "-.0123456789"), value);
    if (column->kind != KIND_CHAR && column->kind != KIND_VARCHAR)
        return sql_quote_text(value);
    struct buffer literal = {0};
    buffer_printf(&literal, "_%s X'", column->charset);
    for (size_t at = 0; at < length; at++)
        buffer_printf(&literal, "%02x", (uint8_t)value[at]);
    buffer_append_byte(&literal, '\'');
    return buffer_text(&literal);
}

struct text_list ranged_table_find_bound(const struct ranged_table *self, struct sql_client *client,
                                         const struct text_list *lower, uint64_t rows)
{
    struct text_list bound = {0};
    struct buffer parts = {0};
    struct buffer condition = {0};
    for (size_t part = 0; part < self->parts.count; part++) {
        buffer_append_text(&parts, part > 0 ? ", " : "");
        append_part(self, part, &parts);
    }
    append_condition(self, lower, true, &condition);
    MYSQL_RES *result =
        parts.length == 0
            ? NULL
            : sql_client_query(client, "SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT %" PRIu64 ", 1",
                               buffer_text(&parts), self->from, buffer_text(&condition), buffer_text(&parts),
                               rows - 1);
    MYSQL_ROW row = sql_next_row(result);
    for (size_t part = 0; row != NULL && part < self->parts.count; part++)
        *VECTOR_PUSH(bound) =
            literal_of(&self->columns.items[self->parts.items[part]], row[part] != NULL ? row[part] : "",
                       mysql_fetch_lengths(result)[part]);
    mysql_free_result(result);
    buffer_free(&condition);
    buffer_free(&parts);
    return bound;
}

static bool number_of(const struct ranged_table *self, const struct text_list *bound, int64_t *number)
{
    if (!self->is_numbered || bound->count != 1)
        return false;
    *number = strtoll(bound->items[0], NULL, 10);
    return *number > -NUMBER_MAX && *number < NUMBER_MAX;
}

struct text_list ranged_table_guess_bound(const struct ranged_table *self, const struct text_list *lower,
                                          uint64_t rows)
{
    struct text_list bound = {0};
    int64_t number = 0;
    if (number_of(self, lower, &number))
        *VECTOR_PUSH(bound) = text_format("%" PRId64, number + (int64_t)rows);
    return bound;
}

uint64_t ranged_table_span(const struct ranged_table *self, const struct text_list *lower,
                           const struct text_list *upper)
{
    int64_t first = 0;
    int64_t last = 0;
    return number_of(self, lower, &first) && number_of(self, upper, &last) ? (uint64_t)(last - first) : 0;
}

char *ranged_table_select(const struct ranged_table *self, const struct text_list *lower,
                          const struct text_list *upper)
{
    struct buffer sql = {0};
    buffer_printf(&sql, "SELECT %s FROM %s WHERE ", self->selected, self->from);
    append_condition(self, lower, true, &sql);
    buffer_append_text(&sql, " AND ");
    append_condition(self, upper, false, &sql);
    return buffer_text(&sql);
}
