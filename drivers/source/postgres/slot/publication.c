#include "drivers/source/postgres/slot/publication.h"

#include "drivers/source/postgres/connection/primary.h"

#define TABLES_PER_STATEMENT 200 /* each takes a lock until the statement ends */

/* DDL fires the database's event triggers, whose functions expect the search path that everyone else has.
 * An error in one would come again at every try, unless a lock, a shutdown or a shortage caused it. */
static bool run_ddl(struct database *database, const char *verb, const char *rest)
{
    if (database_failed(database))
        return false;
    if (database_write(database, "SET LOCAL search_path TO DEFAULT; %s %s %s", verb, database->held_name,
                       rest))
        return true;
    static const char *const passing_classes[] = {"40", "53", "55", "57"};
    bool is_refusal = database->is_nested && database->sqlstate[0] != '\0';
    for (size_t index = 0; index < COUNT_OF(passing_classes); index++)
        is_refusal &= strncmp(database->sqlstate, passing_classes[index], 2) != 0;
    if (is_refusal) {
        database->sqlstate[0] = '\0';
        error_set(database->error, ERROR_FATAL,
                  "an event trigger does not let the feed keep its publication (%s); have the trigger pass "
                  "this role's publication commands, or name a publication of the DBA's with --with "
                  "publication=NAME",
                  database->error->text);
    }
    return false;
}

bool publication_create(struct database *database)
{
    return run_ddl(database, "CREATE PUBLICATION", "WITH (publish_via_partition_root)");
}

/* The comment is written again in the same transaction, which marks the edit as the feed's own. */
bool publication_send_generated(struct database *database)
{
    static const char edit[] = "SET (publish_generated_columns = stored)";
    PGresult *comment =
        database_query(database, database->catalog,
                       "SELECT quote_literal(coalesce(obj_description(oid, 'pg_publication'), 'Tidemark')) "
                       "FROM pg_publication WHERE pubname = '%s'",
                       database->held_name);
    char *marked = text_format("%s; COMMENT ON PUBLICATION %s IS %s", edit, database->held_name,
                               PQntuples(comment) > 0 ? PQgetvalue(comment, 0, 0) : "NULL");
    /* An event trigger may refuse only the comment. */
    if (comment != NULL && !run_ddl(database, "ALTER PUBLICATION", marked) && database->is_nested) {
        database->error->kind = ERROR_NONE;
        run_ddl(database, "ALTER PUBLICATION", edit);
    }
    free(marked);
    PQclear(comment);
    return !database_failed(database);
}

bool publication_has_own_edit(struct database *database, uint64_t before, uint64_t version)
{
    PGresult *marked = database_query(
        database, database->catalog,
        "SELECT FROM pg_publication p JOIN pg_description d ON objoid = p.oid AND classoid = p.tableoid AND "
        "d.xmin = p.xmin WHERE pubname = '%s' AND p.oid = %u AND p.xmin = '%u' AND to_json(p)->>'pubgencols' "
        "= 's'",
        database->held_name, (uint32_t)(before >> 32), (uint32_t)version);
    bool is_own = PQntuples(marked) > 0;
    PQclear(marked);
    return is_own;
}

bool publication_record_sink(struct database *database, const char *sink)
{
    if (sink == NULL || sink[0] == '\0' || database_failed(database))
        return !database_failed(database);
    char *comment = text_format(SINK_COMMENT_PREFIX "%s", sink);
    char *literal = sql_literal(comment);
    PGresult *outdated = database_query(database, database->catalog,
                                        "SELECT FROM pg_publication WHERE pubname = '%s' AND "
                                        "obj_description(oid, 'pg_publication') IS DISTINCT FROM %s",
                                        database->held_name, literal);
    if (PQntuples(outdated) > 0)
        database_write(database,
                       "SET LOCAL search_path TO DEFAULT; SET LOCAL lock_timeout = '1s'; COMMENT ON "
                       "PUBLICATION %s IS %s",
                       database->held_name, literal);
    if ((database->sqlstate[0] != '\0' || database->is_standby) &&
        PQstatus(database->catalog) == CONNECTION_OK)
        database_forgive(database, database->sqlstate);
    PQclear(outdated);
    free(literal);
    free(comment);
    return !database_failed(database);
}

/* False if a table was locked, or is by now gone, renamed or unlogged; or if that was done already, which a
 * standby did not show yet. */
static bool alter_publication(struct database *database, const char *verb, char *const *sql_names,
                              size_t count)
{
    struct buffer tables = {0};
    buffer_printf(&tables, "%s TABLE ", verb);
    for (size_t index = 0; index < count; index++)
        buffer_printf(&tables, "%sONLY %s", index > 0 ? ", " : "", sql_names[index]);
    run_ddl(database, "SET LOCAL lock_timeout = '1s'; ALTER PUBLICATION", buffer_text(&tables));
    buffer_free(&tables);
    if (database->is_standby && (database_forgive(database, "42710") || database_forgive(database, "42704")))
        return false;
    static const char *const races[] = {"55P03", "40P01", "42P01", "3F000", "22023"};
    for (size_t index = 0; index < COUNT_OF(races); index++)
        if (database_forgive(database, races[index]))
            return false;
    return true;
}

bool publication_alter(struct database *database, const char *verb, const struct text_list *sql_names,
                       bool *complete)
{
    for (size_t first = 0; first < sql_names->count; first += TABLES_PER_STATEMENT) {
        size_t count = LESSER(sql_names->count - first, TABLES_PER_STATEMENT);
        if (alter_publication(database, verb, &sql_names->items[first], count))
            continue;
        for (size_t index = first; index < first + count; index++)
            *complete &= count > 1 && alter_publication(database, verb, &sql_names->items[index], 1);
    }
    return !database_failed(database);
}

bool publication_drop(struct database *database)
{
    /* Even DROP ... IF EXISTS fires event triggers, and with the DBA's publication the feed runs no DDL. */
    PGresult *own = database_query(database, database->catalog,
                                   "SELECT FROM pg_publication WHERE pubname = '%s'", database->held_name);
    if (PQntuples(own) > 0)
        run_ddl(database, "DROP PUBLICATION IF EXISTS", "");
    PQclear(own);
    return !database_failed(database);
}
