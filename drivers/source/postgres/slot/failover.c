#include "drivers/source/postgres/slot/failover.h"

#include "drivers/source/postgres/connection/server.h"

#define AWAITED_SQL                                                                                   \
    "regexp_split_to_table(lower(current_setting('synchronized_standby_slots', true)), '[\\s,\"]+') " \
    "awaited WHERE awaited <> ''"

/* A physical walsender has no database. Any role may see these columns. */
#define PRIMARY_SQL                                                                                       \
    "SELECT (SELECT count(*) FROM pg_stat_replication JOIN pg_stat_activity USING (pid) WHERE datid IS "  \
    "NULL), EXISTS (SELECT FROM " AWAITED_SQL "), (SELECT string_agg(slot_name, ',' ORDER BY slot_name) " \
    "FROM pg_replication_slots WHERE slot_type = 'physical' AND active AND NOT temporary), "              \
    "current_setting('synchronous_standby_names') <> ''"

#define STANDBY_SQL                                                                                        \
    "SELECT string_agg(wanted, ', ') FROM (VALUES ('wal_level = logical', current_setting('wal_level') = " \
    "'logical'), ('hot_standby_feedback = on', current_setting('hot_standby_feedback')::bool), "           \
    "('sync_replication_slots = on', %s OR current_setting('sync_replication_slots', true)::bool), "       \
    "('primary_slot_name', current_setting('primary_slot_name') <> ''), "                                  \
    "('a dbname in primary_conninfo', %s OR (SELECT setting ~ 'dbname|service|://' FROM pg_settings "      \
    "WHERE name = 'primary_conninfo'))) settings(wanted, is_set) WHERE NOT is_set"

bool failover_enable(struct database *database)
{
    if (database_failed(database) || database->is_standby || !has_failover_slots(database))
        return !database_failed(database);
    PGresult *plain = database_query(
        database, database->catalog,
        "SELECT FROM pg_replication_slots WHERE slot_name = '%s' AND NOT failover", database->slot_name);
    if (PQntuples(plain) > 0) {
        PGconn *connection = server_connect(database, true, NULL);
        database_execute(database, connection, "ALTER_REPLICATION_SLOT \"%s\" (FAILOVER)",
                         database->slot_name);
        PQfinish(connection);
    }
    PQclear(plain);
    return !database_failed(database);
}

void failover_warn_of_wait(struct database *database, bool *has_warned)
{
    if (database_failed(database) || database->is_standby || !has_failover_slots(database))
        return;
    PGresult *result = database_query(database, database->catalog,
                                      "SELECT string_agg(awaited, ', ') FROM " AWAITED_SQL
                                      " AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = "
                                      "awaited AND slot_type = 'physical' AND active)");
    bool waits = result != NULL && !PQgetisnull(result, 0, 0);
    if (waits && !*has_warned)
        database_notice(database, true,
                        "the server holds changes back for the standby of the slot %s, which is not "
                        "connected; start that standby, or take it out of synchronized_standby_slots and "
                        "reload the server",
                        PQgetvalue(result, 0, 0));
    *has_warned = waits;
    PQclear(result);
}

enum visit {
    VISIT_NO_STANDBY,
    VISIT_READY,
    VISIT_WARNED,
};

static enum visit visit_host(const struct database *primary, const struct source_start *start, size_t place)
{
    struct error error = {0};
    struct database standby;
    enum visit visit = VISIT_NO_STANDBY;
    if (database_open_at(&standby, (struct server_choice){.url = primary->to.url, .place = place}, start,
                         primary->host, &error) &&
        connection_is_to_standby(standby.catalog)) {
        const char *is_exempt = has_failover_slots(&standby) ? "false" : "true";
        PGresult *result = database_query(&standby, standby.catalog, STANDBY_SQL, is_exempt, is_exempt);
        visit = result != NULL && PQgetisnull(result, 0, 0) ? VISIT_READY : VISIT_WARNED;
        if (result != NULL && visit == VISIT_WARNED)
            database_notice(primary, true, "the standby at %s, port %s, cannot keep the slot; there, set %s",
                            PQhost(standby.catalog), PQport(standby.catalog), PQgetvalue(result, 0, 0));
        PQclear(result);
    }
    if (error.kind != ERROR_NONE) {
        database_notice(primary, true, "host %zu of the URL could not be checked: %s", place, error.text);
        visit = VISIT_WARNED;
    }
    database_close(&standby);
    return visit;
}

static bool check_standbys(const struct database *database, const struct source_start *start)
{
    unsigned visits[VISIT_WARNED + 1] = {0};
    for (size_t place = 1; place <= hosts_count(database->to.url); place++)
        if (place != database->to.place)
            visits[visit_host(database, start, place)]++;
    if (visits[VISIT_READY] + visits[VISIT_WARNED] == 0)
        database_notice(database, true,
                        "the URL names no standby, so none was checked; list each host, as in "
                        "postgres://one,two/DATABASE, unless its name moves with the primary");
    return visits[VISIT_READY] > 0 && visits[VISIT_WARNED] == 0;
}

static bool check_primary(struct database *database, const PGresult *result)
{
    bool is_named = strcmp(database->slot_name, database->held_name) != 0;
    bool is_kept = has_failover_slots(database) || is_named;
    bool awaits_standbys = result_flag(result, 0, 1) || result_flag(result, 0, 3);
    if (!is_kept)
        database_notice(database, true,
                        "before PostgreSQL 17 no standby copies a slot, so a failover is a gap; have Patroni "
                        "keep the slot that --with slot_name=NAME names, or give --with on_gap=rescan");
    else if (!has_failover_slots(database))
        database_notice(database, !awaits_standbys,
                        "%slist %s in Patroni's ignore_slots now, and in its slots once the feed has begun",
                        awaits_standbys
                            ? ""
                            : "no standby is synchronous, so a crash may be a gap; turn Patroni's "
                              "synchronous_mode on, or give --with on_gap=rescan; and ",
                        database->slot_name);
    else if (!awaits_standbys)
        database_notice(database, true,
                        "the feed can get ahead of the standbys, so a failover may be a gap; run this and "
                        "reload the server: ALTER SYSTEM SET synchronized_standby_slots = '%s';",
                        PQgetisnull(result, 0, 2) ? "THE STANDBYS SLOTS" : PQgetvalue(result, 0, 2));
    bool waits = false;
    failover_warn_of_wait(database, &waits);
    return is_kept && awaits_standbys && !waits;
}

void failover_advise(struct database *database, const struct source_start *start)
{
    PGresult *result = database_query(database, database->catalog, PRIMARY_SQL);
    if (result == NULL)
        return;
    if (result_number(result, 0, 0) > 0 || result_flag(result, 0, 1) || hosts_count(database->to.url) > 1) {
        bool is_ready = check_primary(database, result);
        if (check_standbys(database, start) && is_ready)
            database_notice(database, false,
                            "a failover to a standby in %s would be survived, once that has copied the slot",
                            result_flag(result, 0, 1) ? "synchronized_standby_slots"
                                                      : "synchronous_standby_names");
    }
    PQclear(result);
}
