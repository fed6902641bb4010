#include "drivers/source/postgres/inspector/inspector.h"

#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/source/postgres/catalog/work_tables.h"
#include "drivers/source/postgres/connection/transcoder.h"
#include "drivers/source/postgres/inspector/column_sql.h"

#define TIMESTAMPTZ_OID 1184

#define TABLES_SQL                                                                                  \
    "SELECT c.oid, nspname, relname, relkind = 'r', CASE nspname WHEN 'public' THEN '' ELSE "       \
    "quote_ident(nspname) || '.' END || quote_ident(relname), format('%%I.%%I', nspname, relname) " \
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') "      \
    "AND relpersistence = 'p' AND NOT relispartition AND c.oid >= 16384 ORDER BY 2, 3"
enum {
    TABLE_OID,
    TABLE_SCHEMA,
    TABLE_NAME,
    TABLE_IS_PLAIN,
    TABLE_TITLE,
    TABLE_SQL_NAME
};

/* A key is usable if it is not deferrable, and none of its columns is left out. A generated one is, unless
 * the feed's catalog has it. */
#define IS_LEFT_OUT "(attgenerated <> '' AND attname <> ALL (ARRAY[%2$s]::name[]))"
#define COLUMNS_SQL                                                                                     \
    "WITH key AS (SELECT attnum, place, " IS_LEFT_OUT                                                   \
    " left_out FROM pg_class c JOIN pg_index ON indrelid = c.oid,"                                      \
    "  unnest(indkey::int2[]) WITH ORDINALITY part(number, place), pg_attribute"                        \
    "  WHERE c.oid = %1$s AND attrelid = c.oid AND attnum = number AND place <= indnkeyatts"            \
    "  AND indimmediate AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END) "     \
    "SELECT attname, quote_ident(attname), atttypid, place, a.attnum FROM pg_attribute a LEFT JOIN key" \
    "  ON key.attnum = a.attnum AND NOT EXISTS (SELECT FROM key WHERE left_out) "                       \
    "WHERE attrelid = %1$s AND a.attnum > 0 AND NOT attisdropped AND NOT " IS_LEFT_OUT " ORDER BY a.attnum"

/* These take effect once the query is parsed, so that its own names mean what they do in pg_catalog. Values
 * such as a regclass are then shown by the role's search path, as they are in the feed. */
#define ROWS_SQL                                                                                 \
    "SELECT to_json(whole.*) FROM (SELECT %s FROM %s%s inspected WHERE %s) whole "               \
    "WHERE (SELECT set_config('search_path', reset_val, true) || set_config('client_encoding', " \
    "  '%s', true) FROM pg_settings WHERE name = 'search_path') IS NOT NULL"
/* It opens the hex of a text that is still in the database's encoding. */
#define UNCONVERTED_MARK "unconverted-7f3a9c51e8b64d02-"

struct inspector {
    struct source_inspector inspector;
    struct database database;
    struct types types;
    struct stored_catalog stored;
    PGresult *tables; /* a row for each of the first of the inspector's tables */
    PGconn *reader;   /* of rows that come unconverted, as the transcoder needs the catalog connection */
    struct transcoder transcoder;
    PGresult *row;
};

static void add_tables(struct inspector *self, const struct stored_catalog *stored,
                       const struct work_tables *work_tables)
{
    for (int row = 0; row < PQntuples(self->tables); row++) {
        const char *schema = PQgetvalue(self->tables, row, TABLE_SCHEMA);
        const char *name = PQgetvalue(self->tables, row, TABLE_NAME);
        const struct table *table = stored_catalog_find(stored, schema, name);
        *VECTOR_PUSH(self->inspector.tables) = (struct inspected_table){
            .topic = topic_of_table(schema, name),
            .title = text_copy(PQgetvalue(self->tables, row, TABLE_TITLE)),
            .is_active = table != NULL && table->standing == TABLE_ACTIVE,
            .is_work_table = work_tables_tool(work_tables, schema, name) != NULL,
        };
    }
    VECTOR_EACH (table, stored->tables)
        if (table->standing == TABLE_RETIRED)
            *VECTOR_PUSH(self->inspector.tables) =
                (struct inspected_table){.topic = text_copy(table->layout.topic), .is_retired = true};
}

static bool list_tables(struct source_inspector *inspector, const struct buffer *catalog)
{
    struct inspector *self = (struct inspector *)inspector;
    struct database *database = &self->database;
    struct work_tables work_tables;
    stored_catalog_load(&self->stored, &(struct source_start){.catalog = *catalog}, database->error);
    database->has_private_values = self->stored.rules.count > 0;
    inspector->hash_key_mark = self->stored.rules.hash_key_mark;
    types_load(&self->types, database, database->catalog,
               "SELECT DISTINCT atttypid FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0");
    work_tables_load(&work_tables, database, database->catalog);
    self->tables = database_query(database, database->catalog, TABLES_SQL);
    if (!database_failed(database))
        add_tables(self, &self->stored, &work_tables);
    work_tables_free(&work_tables);
    return !database_failed(database);
}

static struct value_outline outline_of(const struct types *types, uint32_t oid)
{
    const struct type *type = types_base(types, oid);
    while (type != NULL && type->category == 'a')
        type = types_base(types, type->inner);
    if (type == NULL || type->category != 'c')
        return (struct value_outline){.kind = type != NULL && type->oid == TIMESTAMPTZ_OID ? OUTLINE_INSTANT
                                                                                           : OUTLINE_OPAQUE};
    struct value_outline record = {.kind = OUTLINE_RECORD};
    VECTOR_EACH (field, type->parts)
        *VECTOR_PUSH(record.fields) = outline_of(types, field->oid);
    return record;
}

static void add_changes(struct source_inspector *inspector, const struct table *table)
{
    const struct column_history *history = &table->history;
    VECTOR_EACH (entry, history->names) {
        const char *current = NULL;
        VECTOR_EACH (column, table->layout.columns)
            if (column_history_number(history, column->name) == entry->number)
                current = column->name;
        if (current == NULL || strcmp(current, entry->name) != 0)
            *VECTOR_PUSH(inspector->changes) =
                (struct column_change){text_copy(entry->name), current != NULL ? text_copy(current) : NULL};
        else if (entry->number > history->columns_scanned)
            *VECTOR_PUSH(inspector->changes) = (struct column_change){NULL, text_copy(current)};
    }
}

/* The names of the columns that the feed takes, as literals; to be freed. */
static char *taken_columns(const struct table *table)
{
    struct buffer list = {0};
    for (size_t index = 0; table != NULL && index < table->layout.columns.count; index++) {
        char *name = sql_literal(table->layout.columns.items[index].name);
        buffer_printf(&list, "%s%s", index > 0 ? ", " : "", name);
        free(name);
    }
    return buffer_text(&list);
}

/* concat() calls the type's output function, as the log does. SQL_ASCII has its bytes taken as they are. */
static char *text_in_hex_sql(const struct inspector *self, const char *value)
{
    return text_format(
        "CASE WHEN num_nulls(%s) = 0 THEN '%s' || encode(convert_to(concat(%s), %s), 'hex') END", value,
        self->reader != NULL ? UNCONVERTED_MARK : "", value,
        self->reader != NULL
            ? "getdatabaseencoding()"
            : "CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END");
}

/* By name too, since the database may be a copy of the feed's, or have moved on. */
static enum treatment treatment_of(const struct inspector *self, int table, const PGresult *columns, int row)
{
    struct rule_subject subject = {&self->database.search_path, PQgetvalue(self->tables, table, TABLE_SCHEMA),
                                   PQgetvalue(self->tables, table, TABLE_NAME)};
    struct column_address address = {(uint32_t)result_number(self->tables, table, TABLE_OID),
                                     (uint32_t)result_number(columns, row, 4)};
    const struct table *stored = stored_catalog_find(&self->stored, subject.schema, subject.table);
    bool has_same_numbers = stored == NULL || stored->oid == address.table;
    enum treatment treatment =
        has_same_numbers ? followed_rules_treatment(&self->stored.rules, address) : TREATMENT_PLAIN;
    VECTOR_EACH (rule, self->stored.rules)
        if (followed_rule_names_column(rule, subject, PQgetvalue(columns, row, 0)))
            treatment = GREATER(treatment, rule->rule.treatment);
    return treatment;
}

static PGconn *connection_for_rows(const struct inspector *self)
{
    return self->reader != NULL ? self->reader : self->database.catalog;
}

static void ask_for_rows(struct inspector *self, int table, const char *list, const char *filter)
{
    struct database *database = &self->database;
    PGconn *connection = connection_for_rows(self);
    if (database_failed(database))
        return;
    char *sql =
        text_format(ROWS_SQL, list, result_flag(self->tables, table, TABLE_IS_PLAIN) ? "ONLY " : "",
                    PQgetvalue(self->tables, table, TABLE_SQL_NAME), filter != NULL ? filter : "false",
                    self->reader != NULL ? transcoder_encoding(database)
                                         : PQparameterStatus(connection, "client_encoding"));
    if (!PQsendQuery(connection, sql) || !PQsetSingleRowMode(connection))
        database_fail(database, connection, NULL);
    free(sql);
}

static bool open_table(struct source_inspector *inspector, size_t index)
{
    struct inspector *self = (struct inspector *)inspector;
    struct database *database = &self->database;
    PGconn *connection = database->catalog;
    int table = (int)index;
    struct buffer list = {0};
    source_inspector_free_columns(inspector);
    const struct table *stored =
        stored_catalog_find(&self->stored, PQgetvalue(self->tables, table, TABLE_SCHEMA),
                            PQgetvalue(self->tables, table, TABLE_NAME));
    if (stored != NULL)
        add_changes(inspector, stored);
    char *taken = taken_columns(stored);
    PGresult *columns =
        database_query(database, connection, COLUMNS_SQL, PQgetvalue(self->tables, table, TABLE_OID), taken);
    free(taken);
    struct text_list listed = {0};
    char *filter = restriction_look_up(database, self->stored.publication,
                                       PQgetvalue(self->tables, table, TABLE_OID), &listed);
    for (int row = 0; row < PQntuples(columns); row++) {
        if (listed.count > 0 && !text_list_has(&listed, PQgetvalue(columns, row, 0)))
            continue;
        enum treatment treatment = treatment_of(self, table, columns, row);
        if (treatment == TREATMENT_EXCLUDED)
            continue;
        bool is_hashed = treatment == TREATMENT_HASHED;
        uint32_t type = is_hashed ? OID_TEXT : (uint32_t)result_number(columns, row, 2);
        char *name = text_format("inspected.%s", PQgetvalue(columns, row, 1));
        char *value = is_hashed ? text_in_hex_sql(self, name) : column_sql(&self->types, type, name);
        buffer_printf(&list, "%s%s AS %s", list.length > 0 ? ", " : "", value, PQgetvalue(columns, row, 1));
        free(value);
        free(name);
        *VECTOR_PUSH(inspector->columns) = (struct inspected_column){
            text_copy(PQgetvalue(columns, row, 0)), (uint32_t)result_number(columns, row, 3),
            outline_of(&self->types, type), is_hashed};
    }
    ask_for_rows(self, table, buffer_text(&list), filter);
    free(filter);
    text_list_free(&listed);
    buffer_free(&list);
    PQclear(columns);
    return !database_failed(database);
}

/* Appends the hex of the same text in UTF-8. */
static void convert_hex(struct inspector *self, const char *hex, size_t length)
{
    struct buffer bytes = {0};
    struct buffer *output = &self->transcoder.output;
    for (size_t at = 0; at + 1 < length; at += 2)
        buffer_append_byte(&bytes, (uint8_t)strtoul((char[]){hex[at], hex[at + 1], '\0'}, NULL, 16));
    size_t start = output->length;
    transcoder_append(&self->transcoder, &self->database, buffer_slice(&bytes));
    buffer_assign(&bytes, slice_after(buffer_slice(output), start));
    output->length = start;
    for (size_t at = 0; at < bytes.length; at++)
        buffer_printf(output, "%02x", bytes.data[at]);
    buffer_free(&bytes);
}

static struct slice convert_row(struct inspector *self, const char *row)
{
    self->transcoder.output.length = 0;
    for (const char *mark; (mark = strstr(row, UNCONVERTED_MARK)) != NULL;) {
        transcoder_append(&self->transcoder, &self->database, slice_of(row, (size_t)(mark - row)));
        const char *hex = mark + strlen(UNCONVERTED_MARK);
        row = hex + strcspn(hex, "\"");
        convert_hex(self, hex, (size_t)(row - hex));
    }
    transcoder_append(&self->transcoder, &self->database, slice_of(row, strlen(row)));
    return buffer_slice(&self->transcoder.output);
}

static bool next_row(struct source_inspector *inspector, struct slice *row)
{
    struct inspector *self = (struct inspector *)inspector;
    struct database *database = &self->database;
    while (!database_failed(database)) {
        PQclear(self->row);
        if ((self->row = PQgetResult(connection_for_rows(self))) == NULL)
            break;
        if (PQresultStatus(self->row) == PGRES_SINGLE_TUPLE) {
            *row = slice_of(PQgetvalue(self->row, 0, 0), (size_t)PQgetlength(self->row, 0, 0));
            if (self->reader != NULL)
                *row = convert_row(self, PQgetvalue(self->row, 0, 0));
            return !database_failed(database);
        }
        if (PQresultStatus(self->row) != PGRES_TUPLES_OK)
            database_fail(database, connection_for_rows(self), self->row);
    }
    return false;
}

static void close_inspector(struct source_inspector *inspector)
{
    struct inspector *self = (struct inspector *)inspector;
    source_inspector_free(inspector);
    PQclear(self->row);
    PQclear(self->tables);
    PQfinish(self->reader);
    transcoder_free(&self->transcoder);
    stored_catalog_free(&self->stored);
    types_free(&self->types);
    database_close(&self->database);
    free(self);
}

static bool open_reader(struct inspector *self)
{
    struct database *database = &self->database;
    if (transcoder_encoding(database) == NULL)
        return true;
    self->reader = database_connect(database, false);
    return database_execute(database, self->reader, "SET search_path = pg_catalog");
}

struct source_inspector *inspector_open(const char *url, struct source_host *host, struct error *error)
{
    struct inspector *self = NEW(struct inspector);
    self->inspector = (struct source_inspector){
        .list_tables = list_tables, .open_table = open_table, .next_row = next_row, .close = close_inspector};
    if (database_open(&self->database, url, &(struct source_start){0}, host, error) && open_reader(self))
        return &self->inspector;
    close_inspector(&self->inspector);
    return NULL;
}
