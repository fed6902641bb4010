#include "drivers/source/mysql/changes/logged_table.h"

#include "drivers/source/mysql/catalog/debts.h"
#include "frontier/schema/row.h"

#define HIDDEN_HASH_PREFIX "DB_ROW_HASH_"

void logged_table_free(struct logged_table *self)
{
    buffer_free(&self->description);
    layout_free(&self->layout);
    row_decoder_destroy(self->decoder);
    row_decoder_destroy(self->watcher);
    text_list_free(&self->watched);
    *self = (struct logged_table){.table = self->table, .last_position = self->last_position};
}

/* Returns whether the catalog knows all its columns, and no others. */
static bool lay_out(struct logged_table *self, struct mysql_columns *columns, const struct table_map *map,
                    struct mysql_catalog *catalog, bool is_mariadb)
{
    const struct mysql_table *table = self->table;
    bool is_known = true;
    self->layout = (struct layout){.serial = ++catalog->last_serial,
                                   .table = table->layout.table,
                                   .topic = text_copy(table->layout.topic)};
    VECTOR_EACH (column, *columns) {
        const struct logged_name *name = mysql_table_column(table, column->name);
        int place = name != NULL ? mysql_table_place_of(table, name->id) : -1;
        column->is_skipped = is_mariadb && name == NULL &&
                             strncmp(column->name, HIDDEN_HASH_PREFIX, strlen(HIDDEN_HASH_PREFIX)) == 0;
        if (column->is_skipped)
            continue;
        if (is_mariadb && place >= 0)
            mysql_column_complete(column, &table->shape.columns.items[place]);
        struct column *added = mysql_column_add_to_layout(column, name != NULL ? name->id : 0, &self->layout);
        added->treatment = privacy_treatment(&catalog->privacy, table->name, column->name);
        is_known &= name != NULL && (place < 0 || name->is_redefined ||
                                     added->source_type == table->layout.columns.items[place].source_type);
    }
    VECTOR_EACH (place, map->key) { /* hidden columns come last */
        *VECTOR_PUSH(self->layout.key) = *place;
        columns->items[*place].is_in_key = true;
        self->key_end = GREATER(self->key_end, *place + 1);
    }
    return is_known && self->layout.columns.count == table->names.count;
}

static bool has_same_key(const struct logged_table *self)
{
    const struct layout *known = &self->table->layout;
    bool is_same = self->layout.key.count == known->key.count;
    for (size_t part = 0; is_same && part < known->key.count; part++)
        is_same = self->layout.columns.items[self->layout.key.items[part]].id ==
                  known->columns.items[known->key.items[part]].id;
    return is_same;
}

static void judge_layout(const struct logged_table *self, struct mysql_catalog *catalog, bool is_known)
{
    struct mysql_table *table = self->table;
    bool has_key = has_same_key(self);
    if (is_known && has_key)
        return;
    if (table->is_unsettled && !has_key && !table->is_replaced)
        debts_take_change(catalog, table, CHANGE_OF_IDENTITY, "has another key");
    else if (!table->is_replaced)
        debts_spoil(catalog, table, "has other columns in the log than in the catalog",
                    "run no DDL with sql_log_bin = 0, and hide no columns from information_schema");
    /* An unknown column may be a private one. */
    bool may_leak = !is_known && layout_has_private_columns(&table->layout);
    table->is_muted |=
        table->owes_scan && (may_leak || layout_key_column_with(&self->layout, TREATMENT_EXCLUDED) != NULL);
    table->is_unsettled = catalog->wants_comparison = catalog->must_store = true;
}

static void make_decoder(struct logged_table *self, struct mysql_columns *columns,
                         const struct table_map *map, struct mysql_catalog *catalog,
                         struct charsets *charsets, bool is_mariadb)
{
    bool is_known = lay_out(self, columns, map, catalog, is_mariadb);
    if (self->layout.columns.items == NULL || self->layout.columns.count > COLUMNS_MAX ||
        self->key_end > self->layout.columns.count)
        return;
    judge_layout(self, catalog, is_known);
    if (catalog->error->kind == ERROR_NONE)
        self->decoder = row_decoder_create(columns, charsets, catalog->error);
    if (self->decoder != NULL && !catalog->settings->diff)
        row_decoder_narrow_old_rows(self->decoder, self->layout.key.items, self->layout.key.count);
}

static bool cascades(const struct mysql_table *table, const char *column)
{
    VECTOR_EACH (dependent, table->dependents)
        VECTOR_EACH (name, dependent->cause->columns)
            if (column_name_equal(*name, column))
                return true;
    return false;
}

static void make_watcher(struct logged_table *self, struct mysql_columns *columns, struct charsets *charsets,
                         struct error *error)
{
    VECTOR_EACH (column, *columns) {
        column->is_skipped = !cascades(self->table, column->name);
        column->is_in_key = true;
        if (!column->is_skipped)
            text_list_add(&self->watched, column->name);
    }
    if (self->watched.count > 0 && error->kind == ERROR_NONE)
        self->watcher = row_decoder_create(columns, charsets, error);
}

bool logged_table_update(struct logged_table *self, struct slice description, struct mysql_catalog *catalog,
                         struct charsets *charsets, bool is_mariadb)
{
    struct table_map map;
    struct mysql_columns columns = {0};
    logged_table_free(self);
    self->revision = self->table->revision;
    buffer_assign(&self->description, description);
    if (table_map_parse(description, is_mariadb, &map, catalog->error) && !map.lacks_names &&
        mysql_columns_from_map(&map, charsets, &columns, catalog->error)) {
        if (self->table->standing == STANDING_TAKEN)
            make_decoder(self, &columns, &map, catalog, charsets, is_mariadb);
        make_watcher(self, &columns, charsets, catalog->error);
    }
    mysql_columns_free(&columns);
    table_map_free(&map);
    return catalog->error->kind == ERROR_NONE;
}

/* Fills in the watched columns that some row has changed. False if the rows cannot tell. */
static bool find_updated(const struct logged_table *self, struct binlog_rows rows, bool *is_updated,
                         struct error *error)
{
    size_t count = self->watched.count;
    struct buffer images[2] = {0};
    struct value *values = memory_zeroed(2 * count, sizeof *values);
    bool can_tell = true;
    while (can_tell && rows.images.length > 0) {
        can_tell = row_decoder_take(self->watcher, &rows, &images[0], &images[1], error);
        struct slice old_row = buffer_slice(&images[0]);
        struct slice new_row = buffer_slice(&images[1]);
        can_tell =
            can_tell && tuple_split(&old_row, values, count) && tuple_split(&new_row, values + count, count);
        for (size_t place = 0; can_tell && place < count; place++)
            is_updated[place] |=
                values[place].state != values[count + place].state ||
                !slice_equal(value_slice(&values[place]), value_slice(&values[count + place]));
    }
    free(values);
    buffer_free(&images[0]);
    buffer_free(&images[1]);
    return can_tell;
}

/* A column that the map lacks has been renamed, and may be any. */
static bool has_updated(const struct logged_table *self, const bool *is_updated,
                        const struct text_list *columns)
{
    VECTOR_EACH (name, *columns) {
        bool is_unchanged = false;
        for (size_t place = 0; is_updated != NULL && place < self->watched.count; place++)
            is_unchanged |= !is_updated[place] && column_name_equal(self->watched.items[place], *name);
        if (!is_unchanged)
            return true;
    }
    return false;
}

void logged_table_watch(const struct logged_table *self, struct binlog_rows rows,
                        struct mysql_catalog *catalog)
{
    if (!rows.hides_cascades || rows.images.length == 0)
        return;
    bool *is_updated = memory_zeroed(self->watched.count + 1, sizeof *is_updated);
    bool can_tell = rows.operation == BINLOG_UPDATE && self->watcher != NULL && !rows.lacks_columns &&
                    find_updated(self, rows, is_updated, catalog->error);
    VECTOR_EACH (dependent, self->table->dependents) {
        if (rows.operation == BINLOG_DELETE
                ? !dependent->cause->on_delete
                : !has_updated(self, can_tell ? is_updated : NULL, &dependent->cause->columns))
            continue;
        char *reason = text_format("may have been changed by a cascade from %s.%s, which the log leaves out",
                                   self->table->name.database, self->table->name.name);
        debts_spoil(catalog, dependent->table, reason, CASCADE_REMEDY);
        free(reason);
    }
    free(is_updated);
}
