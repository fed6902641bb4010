#include "drivers/source/mysql/catalog/stored.h"

#define TAG "mysql catalog 1"

static struct slice slice_of_name(const char *name)
{
    return slice_of(name, strlen(name));
}

static struct mysql_table **place_in_index(const struct mysql_catalog *self, struct slice database,
                                           struct slice name)
{
    for (size_t place = bytes_hash(name.data, name.length, bytes_hash(database.data, database.length, 0));;
         place++) {
        struct mysql_table **found = &self->index[place & (self->index_size - 1)];
        if (*found == NULL || (slice_equal(slice_of_name((*found)->name.name), name) &&
                               slice_equal(slice_of_name((*found)->name.database), database)))
            return found;
    }
}

static void add_to_index(struct mysql_catalog *self, struct mysql_table *table)
{
    *place_in_index(self, slice_of_name(table->name.database), slice_of_name(table->name.name)) = table;
}

static void build_index(struct mysql_catalog *self)
{
    for (self->index_size = 16; self->index_size < 4 * self->tables.count;)
        self->index_size *= 2;
    free((void *)self->index);
    self->index = (struct mysql_table **)memory_zeroed(self->index_size, sizeof(struct mysql_table *));
    VECTOR_EACH (table, self->tables)
        add_to_index(self, *table);
}

struct mysql_table *mysql_catalog_find_logged(const struct mysql_catalog *self, struct slice database,
                                              struct slice name)
{
    return self->index != NULL ? *place_in_index(self, database, name) : NULL;
}

struct mysql_table *mysql_catalog_find(const struct mysql_catalog *self, struct table_name name)
{
    return mysql_catalog_find_logged(self, slice_of_name(name.database), slice_of_name(name.name));
}

struct mysql_table *mysql_catalog_find_written(const struct mysql_catalog *self, const char *written)
{
    struct name_pattern name;
    struct mysql_table *found = NULL;
    if (name_pattern_parse(&name, written, 1, 2) && !name_is_pattern(written)) {
        name_pattern_settle(&name, 2, self->home);
        VECTOR_EACH (table, self->tables) /* of several that differ in case, the one that is spelled so */
            if ((found == NULL || strstr(written, (*table)->name.name) != NULL) &&
                name_part_matches_folded(&name.parts[1], (*table)->name.name) &&
                name_part_matches_folded(&name.parts[0], (*table)->name.database))
                found = *table;
    }
    name_pattern_free(&name);
    return found;
}

static struct layout empty_layout(struct mysql_catalog *self, const struct mysql_table *table, size_t id)
{
    bool is_at_home = strcmp(table->name.database, self->home) == 0;
    return (struct layout){.serial = ++self->last_serial,
                           .table = (uint32_t)id,
                           .topic = topic_of_mysql_table(table->name, self->home),
                           .default_schema = is_at_home ? text_copy(self->home) : NULL};
}

struct mysql_table *mysql_catalog_enter(struct mysql_catalog *self, struct table_name name)
{
    struct mysql_table *table = mysql_catalog_find(self, name);
    if (table != NULL)
        return table;
    if (self->tables.count == TABLES_MAX) {
        error_set(self->error, ERROR_FATAL, "the source has had %d tables; go on in a new feed", TABLES_MAX);
        return NULL;
    }
    table = *VECTOR_PUSH(self->tables) = NEW(struct mysql_table);
    table->name = table_name_copy(name);
    table->layout = empty_layout(self, table, self->tables.count - 1);
    table->revision = table->layout.serial;
    if (2 * self->tables.count > self->index_size)
        build_index(self);
    add_to_index(self, table);
    return table;
}

static void swap_database(struct table_name *name, const char *one, const char *other)
{
    char *swapped = text_copy(strcmp(name->database, one) == 0     ? other
                              : strcmp(name->database, other) == 0 ? one
                                                                   : name->database);
    free(name->database);
    name->database = swapped;
}

void mysql_catalog_move_home(struct mysql_catalog *self, const char *home)
{
    VECTOR_EACH (table, self->tables)
        swap_database(&(*table)->name, self->home, home);
    VECTOR_EACH (name, self->privacy.names)
        swap_database(&name->table, self->home, home);
    free(self->home);
    self->home = text_copy(home);
    build_index(self);
}

void mysql_catalog_link_dependents(struct mysql_catalog *self)
{
    self->has_unknown_causes = false;
    VECTOR_EACH (table, self->tables)
        VECTOR_FREE((*table)->dependents);
    for (size_t id = 0; id < self->tables.count; id++) {
        struct mysql_table *table = self->tables.items[id];
        self->has_unknown_causes |= table->has_unknown_causes;
        VECTOR_EACH (cause, table->causes) {
            struct mysql_table *ancestor =
                table->standing == STANDING_TAKEN ? mysql_catalog_enter(self, cause->table) : NULL;
            if (ancestor == NULL)
                continue;
            *VECTOR_PUSH(ancestor->dependents) = (struct dependent){table, cause};
            ancestor->revision = ++self->last_serial;
        }
    }
}

static void lay_out(struct mysql_catalog *self, struct mysql_table *table, size_t id)
{
    layout_free(&table->layout);
    table->layout = empty_layout(self, table, id);
    table->revision = table->layout.serial;
    VECTOR_EACH (column, table->shape.columns)
        mysql_column_add_to_layout(column, 0, &table->layout);
    VECTOR_COPY(table->layout.key, table->shape.key);
}

void mysql_catalog_make_layout(struct mysql_catalog *self, struct mysql_table *table)
{
    lay_out(self, table, table->layout.table);
    VECTOR_EACH (column, table->layout.columns) {
        column->id = mysql_table_column(table, column->name)->id;
        column->treatment = privacy_treatment(&self->privacy, table->name, column->name);
    }
}

static void code_names(struct codec *codec, struct mysql_table *table)
{
    CODEC_EACH (codec, name, table->names) {
        codec_text(codec, &name->name);
        codec_u32(codec, &name->id);
        codec_bool(codec, &name->is_edited);
        codec_bool(codec, &name->is_redefined);
    }
    codec_u32(codec, &table->last_id);
    CODEC_EACH (codec, entry, table->history) {
        codec_text(codec, &entry->name);
        codec_u32(codec, &entry->number);
        codec_bool(codec, &entry->is_added);
    }
}

static void code_table(struct codec *codec, struct mysql_catalog *self, struct mysql_table *table, size_t id)
{
    bool *flags[] = {&table->has_rows,    &table->is_muted,          &table->is_dropped,
                     &table->is_leaving,  &table->is_unsettled,      &table->is_in_doubt,
                     &table->is_replaced, &table->owes_truncate,     &table->owes_scan,
                     &table->holds_log,   &table->has_unknown_causes};
    table_name_code(codec, &table->name);
    CODEC_ENUM(codec, table->standing, STANDING_ASIDE);
    codec_text(codec, &table->reason);
    table_shape_code(codec, &table->shape);
    if (codec->output == NULL && !codec->failed)
        lay_out(self, table, id);
    VECTOR_EACH (column, table->layout.columns) {
        codec_u32(codec, &column->id);
        CODEC_ENUM(codec, column->treatment, TREATMENT_EXCLUDED);
    }
    codec_u64(codec, &table->making.server);
    codec_u64(codec, &table->making.time);
    cascade_causes_code(codec, &table->causes);
    code_names(codec, table);
    for (size_t index = 0; index < COUNT_OF(flags); index++)
        codec_bool(codec, flags[index]);
    codec_text_list(codec, &table->cursor);
    codec_end_fields(codec);
}

static void code_catalog(struct codec *codec, struct mysql_catalog *self)
{
    codec_text(codec, &self->home);
    codec_u64(codec, &self->applied_position);
    codec_bool(codec, &self->expects_tables);
    privacy_code(codec, &self->privacy);
    CODEC_EACH (codec, table, self->tables) {
        if (*table == NULL)
            *table = NEW(struct mysql_table);
        code_table(codec, self, *table, (size_t)(table - self->tables.items));
    }
    codec_end_fields(codec);
}

bool is_mysql_catalog(struct slice stored)
{
    return stored.length >= sizeof TAG && memcmp(stored.data, TAG, sizeof TAG) == 0;
}

bool mysql_catalog_load(struct mysql_catalog *self, struct slice stored)
{
    if (!is_mysql_catalog(stored))
        return false;
    struct codec codec = codec_reader(slice_after(stored, sizeof TAG));
    code_catalog(&codec, self);
    if (!codec_finished(&codec) || !privacy_set_rules(&self->privacy, &self->privacy.options, self->error))
        return false;
    build_index(self);
    mysql_catalog_link_dependents(self);
    return true;
}

void mysql_catalog_store(struct mysql_catalog *self, struct buffer *stored)
{
    buffer_append(stored, TAG, sizeof TAG);
    struct codec codec = codec_writer(stored);
    code_catalog(&codec, self);
}

struct logged_name *mysql_table_column(const struct mysql_table *self, const char *name)
{
    VECTOR_EACH (column, self->names)
        if (strcmp(column->name, name) == 0)
            return column;
    VECTOR_EACH (column, self->names)
        if (column_name_equal(column->name, name))
            return column;
    return NULL;
}

int mysql_table_place_of(const struct mysql_table *self, uint32_t id)
{
    VECTOR_EACH (column, self->layout.columns)
        if (column->id == id)
            return (int)(column - self->layout.columns.items);
    return -1;
}

void mysql_table_forget_names(struct mysql_table *self)
{
    VECTOR_EACH (name, self->names)
        free(name->name);
    VECTOR_FREE(self->names);
}

static void forget_history(struct mysql_table *self)
{
    VECTOR_EACH (entry, self->history)
        free(entry->name);
    VECTOR_FREE(self->history);
}

void mysql_table_reset_history(struct mysql_table *self)
{
    forget_history(self);
    VECTOR_EACH (name, self->names)
        *VECTOR_PUSH(self->history) = (struct recorded_column){text_copy(name->name), name->id, false};
}

static void free_table(struct mysql_table *table)
{
    table_name_free(&table->name);
    table_shape_free(&table->shape);
    layout_free(&table->layout);
    cascade_causes_free(&table->causes);
    mysql_table_forget_names(table);
    forget_history(table);
    text_list_free(&table->cursor);
    VECTOR_FREE(table->dependents);
    free(table->reason);
    free(table->trouble);
    free(table);
}

void mysql_catalog_free(struct mysql_catalog *self)
{
    VECTOR_EACH (table, self->tables)
        free_table(*table);
    VECTOR_FREE(self->tables);
    privacy_free(&self->privacy);
    table_choice_free(&self->choice);
    free((void *)self->index);
    free(self->home);
    *self = (struct mysql_catalog){0};
}

/* Layouts that are given for another table's sake do not explain the rows of one that is unsettled. */
static bool is_incomplete(const struct mysql_catalog *self, const struct mysql_table *table)
{
    return table->standing == STANDING_TAKEN && !table->is_leaving &&
           (table->owes_scan || table->is_dropped || table->is_in_doubt ||
            (table->is_unsettled && self->settings->needs_layouts));
}

/* A feed with an end could not reach it past a table that is made later. */
bool mysql_catalog_is_incomplete(const struct mysql_catalog *self)
{
    VECTOR_EACH (table, self->tables)
        if (is_incomplete(self, *table))
            return true;
    return self->expects_tables && self->settings->end_time == NEVER;
}

void mysql_catalog_describe(struct mysql_catalog *self, bool with_layouts, struct source_state *state)
{
    mysql_catalog_store(self, &state->catalog);
    state->keeps_no_position = state->names_incomplete = true;
    state->has_layouts = with_layouts && self->settings->needs_layouts;
    VECTOR_EACH (entry, self->tables) {
        const struct mysql_table *table = *entry;
        const struct layout *layout = &table->layout;
        if (table->standing == STANDING_ASIDE && !table->is_leaving)
            aside_tables_add(&state->set_aside, layout->topic, slice_of_name(table->reason));
        if (table->standing != STANDING_TAKEN)
            continue;
        *VECTOR_PUSH(state->tables) =
            (struct table_summary){layout->table, layout->key.count > 0, text_copy(layout->topic)};
        if (is_incomplete(self, table))
            span_set_add(&state->incomplete, span_of(layout->table, layout->table + 1));
        if (state->has_layouts)
            layout_list_add(&state->layouts, layout);
    }
    self->must_store = false;
}
