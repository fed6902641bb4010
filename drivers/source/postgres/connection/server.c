#include "drivers/source/postgres/connection/server.h"

#include <stdio.h>

#include "drivers/source/postgres/connection/managed.h"

#define INSTANCE_SQL \
    "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time()), pg_catalog.pg_backend_pid()"

/* The source's own slots do not count, since it removes those first. */
#define SERVER_SQL                                                                                 \
    "SELECT current_setting('wal_level'), current_setting('synchronous_standby_names') <> '', "    \
    "(SELECT count(*) FROM pg_replication_slots WHERE split_part(slot_name, '_scan_', 1) <> '%s' " \
    "AND slot_name <> '%s'), "                                                                     \
    "current_setting('max_replication_slots'), "                                                   \
    "has_database_privilege(current_database(), 'CREATE'), "                                       \
    "(SELECT oid FROM pg_database WHERE datname = current_database()), " NOW_SQL ", "              \
    "(SELECT oid::regprocedure FROM pg_proc WHERE proname = 'pg_logical_emit_message' "            \
    "AND proargtypes[2] = 'text'::regtype AND NOT has_function_privilege(oid, 'EXECUTE'))"

int64_t database_now(struct database *database)
{
    PGresult *result = database_query(database, database->catalog, "SELECT %s",
                                      database->is_standby ? DATA_TIME_SQL : NOW_SQL);
    int64_t now = (int64_t)result_number(result, 0, 0);
    PQclear(result);
    return now;
}

uint64_t database_log_end(struct database *database)
{
    PGresult *result = database_query(database, database->catalog, "SELECT " LOG_END_SQL);
    uint64_t position = result_lsn(result, 0, 0);
    PQclear(result);
    return position;
}

/* Frees the remedy. */
static bool refuse(struct database *database, const char *fault, char *remedy)
{
    error_set(database->error, ERROR_FATAL, "%s%s", fault, remedy);
    free(remedy);
    return false;
}

static bool check_settings(struct database *database, const PGresult *result, bool needs_create, bool is_new)
{
    struct error *error = database->error;
    char fault[128];
    snprintf(fault, sizeof fault, "the server's wal_level is %s, and changes can be read only at logical; ",
             PQgetvalue(result, 0, 0));
    if (strcmp(PQgetvalue(result, 0, 0), "logical") != 0)
        return refuse(database, fault, remedy_for_wal_level(database));
    if (is_new && result_number(result, 0, 2) >= result_number(result, 0, 3))
        return refuse(database, "the server has no free replication slot; drop one, or ",
                      remedy_for_slots(database, result_number(result, 0, 3) + 4));
    if (!PQgetisnull(result, 0, 7))
        return error_set(error, ERROR_FATAL,
                         "this role may not write heartbeats; run: GRANT EXECUTE ON FUNCTION %s TO %s;",
                         PQgetvalue(result, 0, 7), database->role);
    if (needs_create && !result_flag(result, 0, 4))
        return error_set(error, ERROR_FATAL,
                         "this role may not make a publication; name one of the DBA's with --with "
                         "publication=NAME, or run: "
                         "GRANT CREATE ON DATABASE %s TO %s;",
                         database->name, database->role);
    return true;
}

bool server_check(struct database *database, bool makes_publication, bool is_new, struct server *server)
{
    PGresult *result =
        database_query(database, database->catalog, SERVER_SQL, database->held_name, database->slot_name);
    *server = (struct server){.database_oid = (uint32_t)result_number(result, 0, 5)};
    database->server_time = (int64_t)result_number(result, 0, 6);
    database->has_synchronous_standbys = result_flag(result, 0, 1);
    if (result != NULL)
        check_settings(database, result, is_new && makes_publication, is_new);
    PQclear(result);

    bool was_sound = !database_failed(database);
    PGconn *connection = server_connect(database, true, NULL);
    if (was_sound && database_forgive(database, "42501"))
        refuse(database, "this role may not read the log; ", remedy_for_replication(database));
    result = database_query(database, connection, "IDENTIFY_SYSTEM");
    server->system_identifier = result_number(result, 0, 0);
    server->timeline = (uint32_t)result_number(result, 0, 1);
    server->log_end = result_lsn(result, 0, 2);
    PQclear(result);
    PQfinish(connection);
    return !database_failed(database);
}

PGconn *server_connect(struct database *database, bool replication, uint32_t *process)
{
    PGconn *connection = database_connect(database, replication);
    PGresult *reached = database_query(database, connection, INSTANCE_SQL);
    PGresult *expected = database_query(database, database->catalog, INSTANCE_SQL);
    if (expected != NULL && strcmp(PQgetvalue(reached, 0, 0), PQgetvalue(expected, 0, 0)) != 0)
        error_set(database->error, ERROR_TRANSIENT,
                  "two connections by the same URL reached different servers; if that lasts, give a URL that "
                  "leads only to one");
    if (process != NULL)
        *process = (uint32_t)result_number(reached, 0, 1);
    PQclear(reached);
    PQclear(expected);
    if (!database_failed(database))
        return connection;
    PQfinish(connection);
    return NULL;
}
