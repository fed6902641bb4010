#include "drivers/source/mysql/catalog/live.h"

#include <mysqld_error.h>
#include <strings.h>

#define TABLES_SQL                                                                                          \
    "SELECT TABLE_NAME, TABLE_TYPE, ENGINE, CREATE_TIME FROM information_schema.TABLES WHERE TABLE_SCHEMA " \
    "= %s"
#define COLUMNS_SQL                                                                                \
    "SELECT " MYSQL_COLUMN_FACTS_SQL ", TABLE_NAME, COLUMN_KEY, PRIVILEGES, "                      \
    "IFNULL(GENERATION_EXPRESSION, '') <> '', "                                                    \
    "CONCAT(IFNULL(GENERATION_EXPRESSION, ''), EXTRA LIKE '%%auto_increment%%', "                  \
    "CASE WHEN DATA_TYPE IN ('float', 'double') THEN COLUMN_TYPE "                                 \
    "WHEN DATA_TYPE = 'decimal' AND COLUMN_TYPE LIKE '%%unsigned%%' THEN 'unsigned' ELSE '' END) " \
    "FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s ORDER BY ORDINAL_POSITION"
#define KEYS_SQL                                                                     \
    "SELECT TABLE_NAME, INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME, SUB_PART, COLLATION " \
    "FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = %s AND NON_UNIQUE = 0 " \
    "ORDER BY BINARY TABLE_NAME, INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX"

enum {
    COLUMN_TABLE = MYSQL_COLUMN_FACTS,
    COLUMN_KEY,
    COLUMN_PRIVILEGES,
    COLUMN_IS_GENERATED,
    COLUMN_FORMULA
};
enum {
    KEY_TABLE,
    KEY_INDEX,
    KEY_PART,
    KEY_COLUMN,
    KEY_PREFIX,
    KEY_DIRECTION
};

struct reading {
    struct live_tables *live;
    struct sql_client *client;
    const struct table_choice *choice;
    const struct server_settings *settings;
    struct definitions definitions;
    char *account;
    char *database;
    char *literal; /* of that */
};

void table_shape_code(struct codec *codec, struct table_shape *self)
{
    CODEC_EACH (codec, column, self->columns)
        mysql_column_code(codec, column);
    CODEC_EACH (codec, formula, self->formulas)
        codec_u64(codec, formula);
    CODEC_EACH (codec, place, self->key) {
        codec_u32(codec, place);
        codec->failed |= *place >= self->columns.count;
    }
    codec_text(codec, &self->key_index);
    codec_u32(codec, &self->ordered_parts);
    codec->failed |= self->formulas.count != self->columns.count || self->ordered_parts > self->key.count;
}

void table_shape_free(struct table_shape *self)
{
    mysql_columns_free(&self->columns);
    VECTOR_FREE(self->formulas);
    VECTOR_FREE(self->key);
    free(self->key_index);
    *self = (struct table_shape){0};
}

void live_table_obstruct(struct live_table *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_printf(&self->obstacles, "table %s.%s %s\n", self->name.database, self->name.name, text);
    free(text);
}

void live_table_probe(struct live_table *self, struct sql_client *client)
{
    char *name = sql_quote_table(self->name.database, self->name.name);
    sql_client_run(client, "SELECT 1 FROM %s LIMIT 0", name);
    self->is_unread |= sql_client_forgive(client, ER_LOCK_WAIT_TIMEOUT);
    if (client->code != 0 && client->error->kind != ERROR_TRANSIENT) /* its scan will meet that again */
        sql_client_forgive(client, client->code);
    free(name);
}

struct live_table *live_tables_find(const struct live_tables *self, struct table_name name)
{
    return self->tables.count == 0 ? NULL
                                   : bsearch(&name, self->tables.items, self->tables.count,
                                             sizeof *self->tables.items, table_name_compare);
}

static struct live_table *table_named(const struct reading *self, char *name)
{
    struct live_table *table = live_tables_find(self->live, (struct table_name){self->database, name});
    return table != NULL && table->obstacles.length == 0 ? table : NULL;
}

static void judge_kind(const struct reading *self, struct live_table *table, const char *type,
                       const char *engine)
{
    char *name = sql_quote_table(table->name.database, table->name.name);
    if (strcmp(type, "SYSTEM VERSIONED") == 0)
        live_table_obstruct(table,
                            "is system-versioned, so its log has past rows too; leave it out with --exclude, "
                            "or run: ALTER TABLE %s DROP SYSTEM VERSIONING;",
                            name);
    else if (strcmp(type, "BASE TABLE") != 0)
        live_table_obstruct(table, "is a %s, which has no changes of its own; name base tables instead",
                            strcmp(type, "SEQUENCE") == 0 ? "sequence" : "view");
    else if (engine == NULL)
        table->is_unread = true;
    else if (strcasecmp(engine, "InnoDB") != 0)
        live_table_obstruct(table,
                            "has the engine %s, which cannot be read in a snapshot; leave it out with "
                            "--exclude, or run: ALTER TABLE %s ENGINE = InnoDB;",
                            engine, name);
    if (!server_settings_log_database(self->settings, table->name.database))
        live_table_obstruct(table, "is kept out of the log by binlog_do_db or binlog_ignore_db; leave it out "
                                   "with --exclude, or change the server's option file, and restart it");
    free(name);
}

static void read_tables(struct reading *self)
{
    MYSQL_RES *result = sql_client_query(self->client, TABLES_SQL, self->literal);
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;) {
        struct table_name name = {self->database, row[0]};
        bool holds_rows = strcmp(row[1], "BASE TABLE") == 0 || strcmp(row[1], "SYSTEM VERSIONED") == 0;
        if (table_choice_passes_over(self->choice, name))
            *VECTOR_PUSH(self->live->work_tables) = text_format("%s.%s", name.database, name.name);
        if (!table_choice_takes(self->choice, name) ||
            (!holds_rows && !table_choice_names(self->choice, name)))
            continue;
        struct live_table *table = VECTOR_PUSH(self->live->tables);
        table->name = table_name_copy(name);
        judge_kind(self, table, row[1], row[2]);
        /* MariaDB gives the time of a file, which a chown changes too. Its dumps are logged. */
        if (!self->client->is_mariadb && row[3] != NULL)
            table->making = (struct making){self->client->identity, bytes_hash(row[3], strlen(row[3]), 0)};
    }
    mysql_free_result(result);
    VECTOR_SORT(self->live->tables, table_name_compare);
}

static void refuse_unreadable(const struct reading *self, struct live_table *table, struct table_name denied)
{
    char *name = sql_quote_table(denied.database, denied.name);
    live_table_obstruct(table, "%s; leave it out with --exclude, or run: GRANT SELECT ON %s TO %s;",
                        table_name_equal(denied, table->name)
                            ? "cannot be read by this user"
                            : "is changed by cascades from a table that this user cannot see",
                        name, self->account);
    free(name);
}

static const struct table_definition *definition_of(struct reading *self, struct live_table *table)
{
    enum definition_state state;
    const struct table_definition *definition = definitions_find(&self->definitions, table->name, &state);
    if (state == DEFINITION_DENIED && table->obstacles.length == 0)
        refuse_unreadable(self, table, table->name);
    table->is_unread |= state == DEFINITION_MISSING || state == DEFINITION_LOCKED;
    return definition;
}

static void add_column(struct reading *self, struct live_table *table, MYSQL_ROW row, struct error *error)
{
    bool is_json =
        self->client->is_mariadb && text_list_has(&definition_of(self, table)->json_columns, row[0]);
    if (!mysql_column_from_schema((const char *const *)row, is_json, VECTOR_PUSH(table->shape.columns),
                                  error))
        live_table_obstruct(table, "cannot be read: %s", error->text);
    else if (strstr(row[COLUMN_PRIVILEGES], "select") == NULL && table->obstacles.length == 0)
        refuse_unreadable(self, table, table->name);
    table->shape.columns.items[table->shape.columns.count - 1].is_generated =
        row[COLUMN_IS_GENERATED][0] == '1';
    *VECTOR_PUSH(table->shape.formulas) = bytes_hash(row[COLUMN_FORMULA], strlen(row[COLUMN_FORMULA]), 0);
    if (strcmp(row[COLUMN_KEY], "PRI") == 0)
        text_list_add(&table->key_candidates, row[0]);
}

static void read_columns(struct reading *self)
{
    struct error *error = NEW(struct error);
    MYSQL_RES *result = sql_client_query(self->client, COLUMNS_SQL, self->literal);
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;) {
        struct live_table *table = table_named(self, row[COLUMN_TABLE]);
        if (table != NULL)
            add_column(self, table, row, error);
    }
    mysql_free_result(result);
    free(error);
}

/* Without a primary key, the first unique index whose columns cannot be null stands for it. The catalog marks
 * that one's columns as it would a primary key's. */
static void add_key_part(struct live_table *table, MYSQL_ROW row, char *direction)
{
    struct table_shape *shape = &table->shape;
    size_t part = strtoul(row[KEY_PART], NULL, 10) - 1;
    const char *own_direction = row[KEY_DIRECTION] != NULL ? row[KEY_DIRECTION] : "";
    if (shape->key.count == table->key_candidates.count)
        return;
    if (part == 0) {
        VECTOR_FREE(shape->key);
        free(shape->key_index);
        shape->key_index = text_copy(row[KEY_INDEX]);
        shape->ordered_parts = 0;
        *direction = own_direction[0];
    }
    if (part != shape->key.count || row[KEY_COLUMN] == NULL ||
        !text_list_has(&table->key_candidates, row[KEY_COLUMN]))
        return;
    VECTOR_EACH (column, shape->columns)
        if (strcmp(column->name, row[KEY_COLUMN]) == 0)
            *VECTOR_PUSH(shape->key) = (uint32_t)(column - shape->columns.items);
    if (shape->ordered_parts == part && row[KEY_PREFIX] == NULL && own_direction[0] == *direction)
        shape->ordered_parts = (uint32_t)shape->key.count;
}

static void read_keys(struct reading *self)
{
    char direction = '\0';
    MYSQL_RES *result = sql_client_query(self->client, KEYS_SQL, self->literal);
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;) {
        struct live_table *table = table_named(self, row[KEY_TABLE]);
        if (table != NULL)
            add_key_part(table, row, &direction);
    }
    mysql_free_result(result);
}

static void finish_table(struct reading *self, struct live_table *table)
{
    table->is_unread |=
        table->shape.columns.count == 0 || table->shape.key.count != table->key_candidates.count;
    if (table->shape.columns.count > COLUMNS_MAX)
        live_table_obstruct(table, "has more than %d columns; leave it out with --exclude", COLUMNS_MAX);
    definition_of(self, table); /* which also shows that no grant on columns hides some */
    enum definition_state state = cascade_causes_find(&table->causes, &self->definitions, table->name);
    if (self->settings->logs_cascades)
        table->has_unknown_causes = state != DEFINITION_READ;
    else if (state == DEFINITION_LOCKED)
        table->is_unread = true;
    else if (state == DEFINITION_DENIED)
        refuse_unreadable(self, table, table->causes.items[table->causes.count - 1].table);
}

static void read_databases(struct reading *self)
{
    MYSQL_RES *result = sql_client_query(self->client, "SHOW DATABASES");
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;) {
        self->live->has_home |= strcmp(row[0], self->choice->home) == 0;
        if (!table_choice_reaches(self->choice, row[0]))
            continue;
        self->database = row[0];
        self->literal = sql_quote_text(row[0]);
        read_tables(self);
        read_columns(self);
        read_keys(self);
        free(self->literal);
    }
    mysql_free_result(result);
}

bool live_tables_read(struct live_tables *self, struct sql_client *client, const struct table_choice *choice,
                      const struct server_settings *settings, const struct gtid_set *given)
{
    *self = (struct live_tables){.logs_cascades = settings->logs_cascades};
    struct reading reading = {
        self, client, choice, settings, {.client = client}, .account = server_read_account(client)};
    server_await_executed(client, given, &self->shown);
    read_databases(&reading);
    VECTOR_EACH (table, self->tables)
        if (table->obstacles.length == 0)
            finish_table(&reading, table);
    server_read_executed(client, &self->maybe_shown);
    definitions_free(&reading.definitions);
    free(reading.account);
    return !sql_client_failed(client);
}

void live_tables_free(struct live_tables *self)
{
    VECTOR_EACH (table, self->tables) {
        table_name_free(&table->name);
        table_shape_free(&table->shape);
        cascade_causes_free(&table->causes);
        buffer_free(&table->obstacles);
        text_list_free(&table->key_candidates);
    }
    VECTOR_FREE(self->tables);
    text_list_free(&self->work_tables);
    gtid_set_free(&self->shown);
    gtid_set_free(&self->maybe_shown);
}
