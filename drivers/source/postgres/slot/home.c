#include "drivers/source/postgres/slot/home.h"

#include "drivers/source/postgres/connection/primary.h"
#include "drivers/source/postgres/slot/slot.h"

#define STANDBY_VERSION 160000

struct server_choice home_choice(const char *url, const struct source_start *start,
                                 const struct stored_catalog *stored)
{
    bool is_asked_for = hosts_standby_wish(url) != STANDBY_UNASKED;
    if (start->catalog.length == 0)
        return (struct server_choice){
            .url = url, .prefers_standby = is_asked_for, .seeks_slot = is_asked_for};
    if (stored->home == HOME_PRIMARY)
        return (struct server_choice){.url = url};
    bool is_standby = stored->home == HOME_STANDBY;
    return (struct server_choice){.url = url,
                                  .prefers_standby = start->has_gap ? is_asked_for : is_standby,
                                  .seeks_slot = true,
                                  .awaits_all = is_standby && !start->settings.rescan};
}

/* A failover may be under way. */
static bool await_primary(struct database *database)
{
    return error_set(
        database->error, ERROR_TRANSIENT,
        "the server is a standby, and the feed's slot is on the primary; give the primary's URL");
}

static bool check_new(struct database *database, enum error_kind kind, bool has_own_publication)
{
    const char *url = database->to.url;
    int version = PQserverVersion(database->catalog);
    struct error cause;
    if (version < STANDBY_VERSION)
        return error_set(database->error, kind,
                         "the server is a standby of PostgreSQL %d, and only one of 16 or later can decode "
                         "its log; give the primary's URL",
                         version / 10000);
    if (hosts_standby_wish(url) == STANDBY_UNASKED && hosts_count(url) > 1)
        return error_set(database->error, kind,
                         "the only server that answers is a standby; start the primary, or to read the "
                         "standby add target_session_attrs=standby to the URL");
    if (has_own_publication && !primary_check(database, &cause) && !database_failed(database))
        return error_set(database->error, kind,
                         "the server is a standby, where no publication can be made, and %s; " PRIMARY_REMEDY
                         ", or make one on the primary and give --with publication=NAME",
                         cause.text);
    return !database_failed(database);
}

/* After a restart a standby goes back to its last restartpoint, and its catalog with it. */
static bool check_replay(struct database *database, const struct source_start *start)
{
    uint64_t read = GREATER(start->position, start->witness.position + 1);
    uint64_t replayed = database_log_end(database);
    if (replayed < read && !start->settings.rescan && !database_failed(database))
        error_set(database->error, ERROR_TRANSIENT,
                  "the standby has replayed its log to " LSN_FORMAT ", and the feed has read to " LSN_FORMAT
                  "; check that it follows its primary, or if both were restored, " RESCAN_REMEDY,
                  LSN_PARTS(replayed), LSN_PARTS(read));
    return !database_failed(database);
}

static void warn_of_settings(struct database *database)
{
    PGresult *result = database_query(
        database, database->catalog,
        "SELECT current_setting('hot_standby_feedback')::bool, current_setting('primary_slot_name') <> ''");
    if (result != NULL && !result_flag(result, 0, 0))
        database_notice(
            database, true,
            "a VACUUM on the primary can cancel a scan or invalidate the slot, which is a gap; run "
            "this on the standby and reload it: ALTER SYSTEM SET hot_standby_feedback = on;");
    else if (result != NULL && !result_flag(result, 0, 1))
        database_notice(database, true,
                        "while the standby is disconnected, a VACUUM on the primary can invalidate the slot, "
                        "which is a gap; give the standby a physical slot there, with primary_slot_name");
    PQclear(result);
}

static bool check_old(struct database *database, const struct stored_catalog *stored, bool needs_slot)
{
    struct slot_status slot;
    if (!slot_read(database, &slot))
        return false;
    return (stored->home != HOME_PRIMARY && !slot.is_copy &&
            (slot.exists || stored->home == HOME_STANDBY || !needs_slot)) ||
           await_primary(database);
}

bool home_check(struct database *database, const struct source_start *start,
                const struct stored_catalog *stored, bool has_own_publication)
{
    bool is_new = start->catalog.length == 0;
    if (!database->is_standby)
        return !is_new || hosts_standby_wish(database->to.url) != STANDBY_REQUIRED ||
               error_set(database->error, ERROR_FATAL,
                         "the URL asks for a standby, and only a primary answers; start the standby, or take "
                         "target_session_attrs out of the URL");
    bool will_do =
        is_new ? check_new(database, start->has_gap ? ERROR_TRANSIENT : ERROR_FATAL, has_own_publication)
               : check_old(database, stored, !start->has_gap) && check_replay(database, start);
    if (will_do && start->failures == 0)
        warn_of_settings(database);
    return !database_failed(database);
}

/* Without a catalog, a publication that has no slot here may have it on the primary. */
bool home_check_for_drop(struct database *database, const struct source_start *start,
                         const struct stored_catalog *stored)
{
    if (!database->is_standby)
        return true;
    if (start->catalog.length > 0)
        return check_old(database, stored, true);
    struct slot_status slot;
    PGresult *publication = database_query(
        database, database->catalog, "SELECT FROM pg_publication WHERE pubname = '%s'", database->held_name);
    if (slot_read(database, &slot) && (PQserverVersion(database->catalog) < STANDBY_VERSION || slot.is_copy ||
                                       (!slot.exists && PQntuples(publication) > 0)))
        await_primary(database);
    PQclear(publication);
    return !database_failed(database);
}

void home_advise(struct database *standby)
{
    struct error cause;
    PGresult *may = database_query(standby, standby->catalog,
                                   "SELECT has_function_privilege('pg_log_standby_snapshot()', 'EXECUTE')");
    if (!primary_check(standby, &cause))
        database_notice(standby, true, "%s, so while it is idle RESOLVED and new scans wait; " PRIMARY_REMEDY,
                        cause.text);
    else if (!result_flag(may, 0, 0))
        database_notice(standby, true,
                        "each scan waits up to 15 s for the primary; run there: GRANT EXECUTE ON FUNCTION "
                        "pg_log_standby_snapshot() TO %s;",
                        standby->role);
    database_notice(
        standby, false,
        "the source is a standby; its restart or promotion would be survived, and its loss is a gap");
    PQclear(may);
}
