#include "drivers/source/postgres/connection/primary.h"

#include <stdarg.h>
#include <stdio.h>

#include "drivers/source/postgres/connection/server.h"
#include "drivers/system/clock.h"

#define REPLAY_STEP_NS (10 * MILLISECOND)
#define REPLAY_WARNING_NS (5 * SECOND)
#define REPLAY_STALL_MAX_NS (45 * SECOND) /* above the default of max_standby_streaming_delay */

/* The sender is null for a role without pg_read_all_stats. */
#define ROUTE_SQL                                                                  \
    "SELECT system_identifier, sender_host, sender_port FROM pg_control_system() " \
    "LEFT JOIN pg_stat_wal_receiver ON true"

static bool is_local(const char *host)
{
    return strchr("/@", host[0]) != NULL || strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0 ||
           strcmp(host, "localhost") == 0;
}

/* A URL's later parameters override its earlier parts. */
static char *url_with_host(const char *url, const char *host, unsigned port)
{
    struct buffer text = {0};
    const char *credentials_end = url + strcspn(url, "@");
    bool has_credentials = credentials_end < strchrnul(strstr(url, "://") + 3, '/');
    bool has_parameters =
        strchr(has_credentials && *credentials_end != '\0' ? credentials_end : url, '?') != NULL;
    const char *separator = !has_parameters ? "?" : strchr("?&", url[strlen(url) - 1]) != NULL ? "" : "&";
    buffer_printf(&text, "%s%sport=%u&hostaddr=&host=", url, separator, port);
    for (; *host != '\0'; host++)
        buffer_printf(&text, "%%%02x", (unsigned char)*host);
    return buffer_text(&text);
}

void primary_route_find(struct primary_route *route, struct database *standby)
{
    const struct server_choice *to = &standby->to;
    PGresult *result = database_query(standby, standby->catalog, ROUTE_SQL);
    *route =
        (struct primary_route){.url = hosts_count(to->url) > 1 || to->address[0] != '\0' ? to->url : NULL,
                               .system_identifier = result_number(result, 0, 0)};
    /* What is local to a standby on another machine would be some other server here. */
    if (result != NULL && !PQgetisnull(result, 0, 1) &&
        (!is_local(PQgetvalue(result, 0, 1)) || is_local(PQhost(standby->catalog))))
        route->upstream_url =
            url_with_host(to->url, PQgetvalue(result, 0, 1), (unsigned)result_number(result, 0, 2));
    PQclear(result);
}

void primary_route_free(struct primary_route *route)
{
    free(route->upstream_url);
}

static bool open_at(struct database *primary, const char *url, uint64_t system_identifier,
                    struct source_host *host, struct error *error)
{
    database_close(primary);
    error->kind = ERROR_NONE;
    database_open_at(primary, (struct server_choice){.url = url}, &(struct source_start){0}, host, error);
    PGresult *result =
        database_query(primary, primary->catalog, "SELECT system_identifier FROM pg_control_system()");
    if (result != NULL && (primary->is_standby || result_number(result, 0, 0) != system_identifier))
        error_set(error, ERROR_TRANSIENT, "%s, port %s, is %s", PQhost(primary->catalog),
                  PQport(primary->catalog), primary->is_standby ? "a standby" : "of another cluster");
    PQclear(result);
    return !database_failed(primary);
}

bool primary_open(struct database *primary, const struct primary_route *route, struct source_host *host,
                  struct error *error)
{
    *primary = (struct database){0};
    error_set(error, ERROR_TRANSIENT, "the URL names none, and the standby does not show it to this role");
    if ((route->url != NULL && open_at(primary, route->url, route->system_identifier, host, error)) ||
        (route->upstream_url != NULL &&
         open_at(primary, route->upstream_url, route->system_identifier, host, error)))
        return true;
    return error_set(error, ERROR_TRANSIENT, "the standby's primary cannot be reached (%.*s)",
                     (int)strcspn(error->text, "\n"), error->text);
}

bool primary_check(struct database *standby, struct error *cause)
{
    struct primary_route route;
    struct database primary;
    primary_route_find(&route, standby);
    bool is_reached = primary_open(&primary, &route, standby->host, cause);
    database_close(&primary);
    primary_route_free(&route);
    return is_reached;
}

/* One of the session's own scans may be what holds replay up, so a wait that gets nowhere ends the session.
 */
static void await_replay(struct database *standby, uint64_t position)
{
    int64_t moved_ns = clock_steady_ns();
    int64_t warn_at_ns = moved_ns + REPLAY_WARNING_NS;
    for (uint64_t before = 0; !database_failed(standby); clock_sleep_ns(REPLAY_STEP_NS)) {
        uint64_t replayed = database_log_end(standby);
        int64_t now_ns = clock_steady_ns();
        if (replayed >= position || database_failed(standby))
            return;
        moved_ns = replayed > before ? now_ns : moved_ns;
        before = replayed;
        if (now_ns > warn_at_ns) {
            warn_at_ns = NEVER;
            database_notice(standby, true,
                            "waiting for the standby to replay an edit of the feed's publication");
        }
        if (now_ns > moved_ns + REPLAY_STALL_MAX_NS || !standby->host->keep_waiting(standby->host))
            error_set(standby->error, ERROR_TRANSIENT,
                      "the standby has not replayed an edit of the feed's publication; check that it follows "
                      "its primary, and that its replay is not paused");
    }
}

static void write_on_primary(struct database *standby, const char *sql)
{
    struct primary_route route;
    struct database primary = {0};
    uint64_t position = 0;
    primary_route_find(&route, standby);
    if (!database_failed(standby) && primary_open(&primary, &route, standby->host, standby->error)) {
        database_execute(&primary, primary.catalog, "%s", sql);
        memcpy(standby->sqlstate, primary.sqlstate, sizeof standby->sqlstate);
        standby->is_nested = primary.is_nested;
        position = database_log_end(&primary);
    } else {
        standby->sqlstate[0] = '\0';
        standby->is_nested = false;
        error_set(standby->error, ERROR_TRANSIENT,
                  "the feed's publication has to be edited, and %s; " PRIMARY_REMEDY, standby->error->text);
    }
    database_close(&primary);
    primary_route_free(&route);
    await_replay(standby, position);
}

bool database_write(struct database *database, const char *format, ...)
{
    char *sql = NULL;
    va_list arguments;
    va_start(arguments, format);
    INVARIANT(vasprintf(&sql, format, arguments) >= 0);
    va_end(arguments);
    if (database->is_standby && !database_failed(database))
        write_on_primary(database, sql);
    else
        database_execute(database, database->catalog, "%s", sql);
    free(sql);
    return !database_failed(database);
}
