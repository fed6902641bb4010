#include "drivers/source/postgres/inspector/inspector.h"

#include "drivers/source/postgres/catalog/restriction.h"
#include "drivers/source/postgres/catalog/work_tables.h"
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

struct inspector {
    struct source_inspector inspector;
    struct database database;
    struct types types;
    struct stored_catalog stored;
    PGresult *tables; /* a row for each of the first of the inspector's tables */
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
static char *text_in_hex_sql(const char *value)
{
    return text_format(
        "CASE WHEN num_nulls(%s) = 0 THEN encode(convert_to(concat(%s), "
        "CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END), 'hex') END",
        value, value);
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
        char *value = is_hashed ? text_in_hex_sql(name) : column_sql(&self->types, type, name);
        buffer_printf(&list, "%s%s AS %s", list.length > 0 ? ", " : "", value, PQgetvalue(columns, row, 1));
        free(value);
        free(name);
        *VECTOR_PUSH(inspector->columns) = (struct inspected_column){
            text_copy(PQgetvalue(columns, row, 0)), (uint32_t)result_number(columns, row, 3),
            outline_of(&self->types, type), is_hashed};
    }
    char *sql =
        text_format("SELECT to_json(whole.*) FROM (SELECT %s FROM %s%s inspected WHERE %s) whole",
                    buffer_text(&list), result_flag(self->tables, table, TABLE_IS_PLAIN) ? "ONLY " : "",
                    PQgetvalue(self->tables, table, TABLE_SQL_NAME), filter != NULL ? filter : "false");
    if (!database_failed(database) && (!PQsendQuery(connection, sql) || !PQsetSingleRowMode(connection)))
        database_fail(database, connection, NULL);
    free(sql);
    free(filter);
    text_list_free(&listed);
    buffer_free(&list);
    PQclear(columns);
    return !database_failed(database);
}

static bool next_row(struct source_inspector *inspector, struct slice *row)
{
    struct inspector *self = (struct inspector *)inspector;
    struct database *database = &self->database;
    while (!database_failed(database)) {
        PQclear(self->row);
        if ((self->row = PQgetResult(database->catalog)) == NULL)
            break;
        if (PQresultStatus(self->row) == PGRES_SINGLE_TUPLE) {
            *row = slice_of(PQgetvalue(self->row, 0, 0), (size_t)PQgetlength(self->row, 0, 0));
            return true;
        }
        if (PQresultStatus(self->row) != PGRES_TUPLES_OK)
            database_fail(database, database->catalog, self->row);
    }
    return false;
}

static void close_inspector(struct source_inspector *inspector)
{
    struct inspector *self = (struct inspector *)inspector;
    source_inspector_free(inspector);
    PQclear(self->row);
    PQclear(self->tables);
    stored_catalog_free(&self->stored);
    types_free(&self->types);
    database_close(&self->database);
    free(self);
}

struct source_inspector *inspector_open(const char *url, struct source_host *host, struct error *error)
{
    struct inspector *self = NEW(struct inspector);
    self->inspector = (struct source_inspector){
        .list_tables = list_tables, .open_table = open_table, .next_row = next_row, .close = close_inspector};
    if (database_open(&self->database, url, &(struct source_start){0}, host, error))
        return &self->inspector;
    close_inspector(&self->inspector);
    return NULL;
}
