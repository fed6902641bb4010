#include "drivers/source/mysql/inspector/inspector.h"

#include "drivers/source/mysql/catalog/stored.h"
#include "drivers/source/mysql/connection/choice.h"
#include "drivers/source/mysql/inspector/value_sql.h"
#include "drivers/source/mysql/values/column_printer.h"

struct selected_column {
    char *label; /* its name as JSON */
    enum value_finish finish;
    struct column_printer key; /* for text in a key, which SQL cannot write; otherwise it has no charset */
};

struct charset_asker {
    struct charset_server server;
    struct sql_client *client;
};

struct mysql_inspector {
    struct source_inspector inspector;
    struct mysql_url url;
    struct sql_client client;
    struct charset_asker asker;
    struct charsets *charsets;
    struct mysql_catalog catalog;
    struct live_tables live;
    VECTOR(struct selected_column) selected;
    MYSQL_RES *rows;
    struct buffer row;
    struct buffer key_text;
};

static bool ask_server(struct charset_server *server, const char *sql, struct buffer *answer,
                       struct error *error)
{
    return sql_client_gather(((struct charset_asker *)server)->client, sql, answer, error);
}

static void name_tables(struct text_list *names, const char *database, const char *table)
{
    char *quoted = sql_quote_name(database);
    char *name = table != NULL ? sql_quote_name(table) : text_copy("*");
    *VECTOR_PUSH(*names) = text_format("%s.%s", quoted, name);
    free(name);
    free(quoted);
}

/* All of the URL's database, and those of others that the feed has had. */
static void read_tables(struct mysql_inspector *self)
{
    struct source_settings settings = {0};
    struct server_settings server = {.logs_cascades = true, .logged_databases = "", .ignored_databases = ""};
    name_tables(&settings.tables, self->url.database, NULL);
    VECTOR_EACH (table, self->catalog.tables)
        if ((*table)->standing != STANDING_OUTSIDE)
            name_tables(&settings.tables, (*table)->name.database, (*table)->name.name);
    struct table_choice choice;
    if (table_choice_init(&choice, self->url.database, &settings, self->client.error) &&
        live_tables_read(&self->live, &self->client, &choice, &server, &(struct gtid_set){0}) &&
        !self->live.has_home)
        error_set(self->client.error, ERROR_FATAL,
                  "there is no database %s that this user may see; check the URL", self->url.database);
    table_choice_free(&choice);
    source_settings_free(&settings);
}

static bool list_tables(struct source_inspector *inspector, const struct buffer *stored)
{
    struct mysql_inspector *self = (struct mysql_inspector *)inspector;
    struct mysql_catalog *catalog = &self->catalog;
    if (stored->length > 0 && !mysql_catalog_load(catalog, buffer_slice(stored)))
        return error_set(catalog->error, ERROR_FATAL,
                         "this source was not MySQL; give the URL that was given to run");
    if (stored->length > 0)
        mysql_catalog_move_home(catalog, self->url.database); /* it may be a copy */
    inspector->hash_key_mark = catalog->privacy.hash_key_mark;
    read_tables(self);
    VECTOR_EACH (live, self->live.tables) {
        const struct mysql_table *table = mysql_catalog_find(catalog, live->name);
        *VECTOR_PUSH(inspector->tables) =
            (struct inspected_table){topic_of_mysql_table(live->name, self->url.database),
                                     text_format("%s.%s", live->name.database, live->name.name),
                                     .is_active = table != NULL && table->standing == STANDING_TAKEN};
    }
    VECTOR_EACH (table, catalog->tables)
        if ((*table)->standing != STANDING_TAKEN && (*table)->has_rows)
            *VECTOR_PUSH(inspector->tables) =
                (struct inspected_table){.topic = text_copy((*table)->layout.topic), .is_retired = true};
    return !sql_client_failed(&self->client);
}

static void add_changes(struct source_inspector *inspector, const struct mysql_table *table)
{
    VECTOR_EACH (entry, table->history) {
        int place = mysql_table_place_of(table, entry->number);
        const struct column *column = place >= 0 ? &table->layout.columns.items[place] : NULL;
        if (column != NULL && column->treatment == TREATMENT_EXCLUDED)
            continue;
        if (column == NULL || strcmp(column->name, entry->name) != 0)
            *VECTOR_PUSH(inspector->changes) = (struct column_change){
                text_copy(entry->name), column != NULL ? text_copy(column->name) : NULL};
        else if (entry->is_added)
            *VECTOR_PUSH(inspector->changes) = (struct column_change){NULL, text_copy(column->name)};
    }
}

static char *label_of(const char *name)
{
    struct buffer label = {0};
    for (buffer_append_byte(&label, '"'); *name != '\0'; name++)
        buffer_printf(&label, (uint8_t)*name < ' ' || strchr("\"\\", *name) != NULL ? "\\u%04x" : "%c",
                      *name);
    buffer_append_text(&label, "\":");
    return buffer_text(&label);
}

static void close_table(struct mysql_inspector *self)
{
    sql_client_end_stream(&self->client, self->rows);
    self->rows = NULL;
    VECTOR_EACH (column, self->selected) {
        free(column->label);
        column_printer_free(&column->key);
    }
    VECTOR_FREE(self->selected);
}

static void select_column(struct mysql_inspector *self, const struct live_table *live, size_t place,
                          struct buffer *list)
{
    const struct mysql_column *column = &live->shape.columns.items[place];
    enum treatment treatment = privacy_treatment(&self->catalog.privacy, live->name, column->name);
    if (treatment == TREATMENT_EXCLUDED)
        return;
    struct inspected_column *inspected = VECTOR_PUSH(self->inspector.columns);
    struct selected_column *selected = VECTOR_PUSH(self->selected);
    *inspected =
        (struct inspected_column){text_copy(column->name), .is_hashed = treatment == TREATMENT_HASHED};
    for (size_t part = 0; part < live->shape.key.count; part++)
        if (live->shape.key.items[part] == place)
            inspected->key_place = (uint32_t)part + 1;
    selected->label = label_of(column->name);
    bool is_key_text = inspected->key_place > 0 && mysql_column_is_text(column);
    if (is_key_text) {
        column_printer_init(&selected->key, column, self->charsets, self->client.error);
        selected->key.column.is_in_key = true;
    }
    char *sql = is_key_text ? sql_quote_name(column->name)
                            : value_sql(column, inspected->is_hashed, &selected->finish);
    buffer_printf(list, is_key_text ? "CAST(%s AS BINARY), " : "%s, ", sql);
    free(sql);
}

static bool open_table(struct source_inspector *inspector, size_t index)
{
    struct mysql_inspector *self = (struct mysql_inspector *)inspector;
    struct live_table *live = &self->live.tables.items[index];
    const struct mysql_table *table = mysql_catalog_find(&self->catalog, live->name);
    close_table(self);
    source_inspector_free_columns(inspector);
    if (live->obstacles.length > 0 || live->is_unread)
        return error_set(self->client.error, ERROR_FATAL, "%s",
                         live->obstacles.length > 0 ? buffer_text(&live->obstacles) : "it is being altered");
    if (table != NULL)
        add_changes(inspector, table);
    struct buffer sql = {0};
    char *name = sql_quote_table(live->name.database, live->name.name);
    buffer_append_text(&sql, "SELECT ");
    for (size_t place = 0; place < live->shape.columns.count; place++)
        select_column(self, live, place, &sql);
    buffer_printf(&sql, "0 FROM %s", name);
    self->rows = sql_client_stream(&self->client, buffer_text(&sql));
    free(name);
    buffer_free(&sql);
    return self->rows != NULL;
}

static void append_key(struct mysql_inspector *self, size_t place, struct slice stored)
{
    self->key_text.length = 0;
    column_printer_append_bytes(&self->selected.items[place].key, stored, NULL, &self->key_text);
    value_append_text(buffer_slice(&self->key_text), self->inspector.columns.items[place].is_hashed,
                      &self->row);
}

static bool next_row(struct source_inspector *inspector, struct slice *json)
{
    struct mysql_inspector *self = (struct mysql_inspector *)inspector;
    MYSQL_ROW row = sql_next_row(self->rows);
    if (row == NULL) {
        close_table(self);
        return false;
    }
    self->row.length = 0;
    buffer_append_byte(&self->row, '{');
    for (size_t place = 0; place < self->selected.count; place++) {
        buffer_append_text(&self->row, place > 0 ? "," : "");
        buffer_append_text(&self->row, self->selected.items[place].label);
        if (self->selected.items[place].key.charset != NULL && row[place] != NULL)
            append_key(self, place, slice_of(row[place], mysql_fetch_lengths(self->rows)[place]));
        else
            value_finish(row[place] != NULL ? self->selected.items[place].finish : FINISH_NONE,
                         inspector->columns.items[place].is_hashed, row[place] != NULL ? row[place] : "null",
                         &self->row);
    }
    buffer_append_byte(&self->row, '}');
    *json = buffer_slice(&self->row);
    return true;
}

static void close_inspector(struct source_inspector *inspector)
{
    struct mysql_inspector *self = (struct mysql_inspector *)inspector;
    close_table(self);
    source_inspector_free(inspector);
    live_tables_free(&self->live);
    mysql_catalog_free(&self->catalog);
    sql_client_close(&self->client);
    mysql_url_free(&self->url);
    charsets_destroy(self->charsets);
    buffer_free(&self->row);
    buffer_free(&self->key_text);
    free(self);
}

struct source_inspector *mysql_inspector_open(const char *url, struct source_host *host, struct error *error)
{
    struct mysql_inspector *self = NEW(struct mysql_inspector);
    self->inspector = (struct source_inspector){
        .list_tables = list_tables, .open_table = open_table, .next_row = next_row, .close = close_inspector};
    self->client = sql_client_of(&self->url, host, error);
    self->catalog.error = error;
    if (mysql_url_parse(&self->url, url, error) && choose_server(&self->client, NULL, ERROR_FATAL) &&
        sql_client_run(&self->client, "SET lock_wait_timeout = 30") &&
        sql_client_run(&self->client, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")) {
        self->asker = (struct charset_asker){{ask_server}, &self->client};
        self->charsets = charsets_create(&self->asker.server, self->client.is_mariadb);
        return &self->inspector;
    }
    close_inspector(&self->inspector);
    return NULL;
}
