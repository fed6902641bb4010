#include "tools/reader/audit_database.h"

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "drivers/source/postgres/catalog/work_tables.h"
#include "drivers/system/log.h"
#include "tools/reader/expected_row.h"
#include "tools/reader/file_name.h"
#include "tools/reader/row_reader.h"

#define LEFT_OUT_SHOWN 10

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

/* A key is usable if it is not deferrable, and none of its columns is generated. */
#define COLUMNS_SQL                                                                                      \
    "WITH key AS (SELECT attnum, place, attgenerated FROM pg_class c JOIN pg_index ON indrelid = c.oid," \
    "  unnest(indkey::int2[]) WITH ORDINALITY part(number, place), pg_attribute"                         \
    "  WHERE c.oid = %1$s AND attrelid = c.oid AND attnum = number AND place <= indnkeyatts"             \
    "  AND indimmediate AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END) "      \
    "SELECT attname, quote_ident(attname), atttypid, place FROM pg_attribute a LEFT JOIN key"            \
    "  ON key.attnum = a.attnum AND NOT EXISTS (SELECT FROM key WHERE attgenerated <> '') "              \
    "WHERE attrelid = %1$s AND a.attnum > 0 AND NOT attisdropped AND a.attgenerated = '' ORDER BY a.attnum"

struct topic_standing {
    uint64_t topic_id;
    enum table_standing standing;
};

struct source_audit {
    struct audit *audit;
    struct database *database;
    const char *source;
    bool takes_all; /* the call, and not the feed's catalog, says which tables to compare */
    VECTOR(struct topic_standing) standings;
    struct types types;
    struct work_tables work_tables; /* none if the call names its tables */
};

static int compare_topics(const void *a, const void *b)
{
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void load_standings(struct source_audit *self, const struct catalog *catalog)
{
    struct stored_catalog known;
    if (stored_catalog_load(&known, &(struct source_start){.catalog = catalog->driver}, self->audit->error))
        VECTOR_EACH (table, known.tables)
            *VECTOR_PUSH(self->standings) =
                (struct topic_standing){topic_id_of(table->layout.topic), table->standing};
    VECTOR_SORT(self->standings, compare_topics);
    stored_catalog_free(&known);
}

static bool has_standing(const struct source_audit *self, uint64_t topic_id, enum table_standing standing)
{
    const struct topic_standing *found =
        self->standings.count == 0
            ? NULL
            : bsearch(&topic_id, self->standings.items, self->standings.count, sizeof *found, compare_topics);
    return found != NULL && found->standing == standing;
}

static struct slice text_slice(const char *text)
{
    return slice_of(text, strlen(text));
}

/* Gives the list of columns for a SELECT, to be freed. */
static char *load_columns(struct source_audit *self, const char *oid, struct audited_table *table,
                          struct expected_row *expected)
{
    struct database *database = self->database;
    PGresult *columns = database_query(database, database->catalog, COLUMNS_SQL, oid);
    struct buffer list = {0};
    for (int row = 0; row < PQntuples(columns); row++) {
        struct slice name = text_as_utf8(text_slice(PQgetvalue(columns, row, 0)), &expected->mended);
        *VECTOR_PUSH(table->columns) = text_format("%.*s", (int)name.length, (const char *)name.data);
        buffer_printf(&list, "%s%s", row > 0 ? ", " : "", PQgetvalue(columns, row, 1));
        *VECTOR_PUSH(expected->columns) = (struct expected_column){
            (uint32_t)result_number(columns, row, 2), .key_place = (uint32_t)result_number(columns, row, 3)};
    }
    PQclear(columns);
    return buffer_text(&list);
}

static void add_row(struct audit *audit, const struct audited_table *table, struct expected_row *expected,
                    struct slice to_json)
{
    struct parser *parser = &expected->parser;
    if (!expected_row_make(expected, to_json)) {
        error_set(audit->error, ERROR_FATAL, "the database's to_json cannot be read: %s", parser->fault);
        return;
    }
    struct cells cells = {0};
    parser_begin(parser, buffer_slice(&expected->row));
    cells_read(&cells, parser);
    cells_sort(&cells);
    size_t key_length = 0;
    parser_begin(parser, buffer_slice(&expected->key));
    struct version head = {table->index, VERSION_DATABASE, .key = key_read(parser, &key_length)};
    head.in_bag = key_length == 0;
    if (head.in_bag)
        head.key = cells_digest(cells);
    version_add(audit->states, head, head.in_bag ? (struct cells){0} : cells,
                buffer_slice(head.in_bag ? &expected->row : &expected->key));
    VECTOR_FREE(cells);
    audit->compared_rows++;
}

static void add_rows(struct source_audit *self, const PGresult *tables, int index,
                     struct audited_table *table)
{
    struct database *database = self->database;
    PGconn *connection = database->catalog;
    struct expected_row expected = {.types = &self->types};
    char *columns = load_columns(self, PQgetvalue(tables, index, TABLE_OID), table, &expected);
    char *sql = text_format("SELECT to_json(whole.*) FROM (SELECT %s FROM %s%s) whole", columns,
                            result_flag(tables, index, TABLE_IS_PLAIN) ? "ONLY " : "",
                            PQgetvalue(tables, index, TABLE_SQL_NAME));
    if (!database_failed(database) && (!PQsendQuery(connection, sql) || !PQsetSingleRowMode(connection)))
        database_fail(database, connection, NULL);
    for (PGresult *result; !database_failed(database) && (result = PQgetResult(connection)) != NULL;
         PQclear(result))
        if (PQresultStatus(result) == PGRES_SINGLE_TUPLE)
            add_row(self->audit, table, &expected,
                    slice_of(PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0)));
        else if (PQresultStatus(result) != PGRES_TUPLES_OK)
            database_fail(database, connection, result);
    if (database_failed(database))
        error_set(database->error, ERROR_FATAL, "cannot read %s, which --exclude would leave out: %s",
                  PQgetvalue(tables, index, TABLE_TITLE), database->error->text);
    free(sql);
    free(columns);
    expected_row_free(&expected);
}

static void add_tables(struct source_audit *self, const PGresult *tables)
{
    struct buffer left_out = {0};
    unsigned left_out_count = 0;
    for (int index = 0; index < PQntuples(tables) && !database_failed(self->database); index++) {
        const char *title = PQgetvalue(tables, index, TABLE_TITLE);
        const char *schema = PQgetvalue(tables, index, TABLE_SCHEMA);
        const char *name = PQgetvalue(tables, index, TABLE_NAME);
        char *topic = topic_of_table(schema, name);
        uint64_t topic_id = topic_id_of(topic);
        free(topic);
        if (!table_filter_takes(&self->audit->filter, topic_id))
            continue;
        struct audited_table *table =
            audit_table(self->audit, text_slice(self->source), topic_id, text_slice(title));
        audit_retitle(table, text_slice(title));
        table->is_in_database = true;
        table->is_compared =
            (self->takes_all && work_tables_tool(&self->work_tables, schema, name) == NULL) ||
            has_standing(self, topic_id, TABLE_ACTIVE);
        if (table->is_compared)
            add_rows(self, tables, index, table);
        else if (left_out_count++ < LEFT_OUT_SHOWN)
            buffer_printf(&left_out, "%s%s", left_out_count > 1 ? ", " : "", title);
    }
    if (left_out_count > LEFT_OUT_SHOWN)
        buffer_printf(&left_out, " and %u more", left_out_count - LEFT_OUT_SHOWN);
    if (left_out_count > 0)
        log_info("not compared, since the feed does not take them%s%s: %s",
                 self->source[0] != '\0' ? " from source " : "", self->source, buffer_text(&left_out));
    buffer_free(&left_out);
}

bool audit_add_database(struct audit *self, struct database *database, const char *source,
                        const struct catalog *catalog)
{
    struct source_audit audit = {self, database, source,
                                 .takes_all = catalog == NULL || self->filter.has_included};
    if (catalog != NULL)
        load_standings(&audit, catalog);
    types_load(&audit.types, database, database->catalog,
               "SELECT DISTINCT atttypid FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0");
    if (!self->filter.has_included)
        work_tables_load(&audit.work_tables, database, database->catalog);
    PGresult *tables = database_query(database, database->catalog, TABLES_SQL);
    add_tables(&audit, tables);
    PQclear(tables);
    /* The topic of a table that is gone must have been emptied, unless the feed had let go of it. */
    VECTOR_EACH (entry, self->tables) {
        struct audited_table *table = *entry;
        if (!table->is_in_database && strcmp(table->source, source) == 0)
            table->is_compared = audit.takes_all || !has_standing(&audit, table->topic_id, TABLE_RETIRED);
    }
    types_free(&audit.types);
    work_tables_free(&audit.work_tables);
    VECTOR_FREE(audit.standings);
    return !database_failed(database);
}
