#include "drivers/source/postgres/connection/connection.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "drivers/source/column_rules.h"
#include "drivers/source/postgres/connection/options.h"
#include "drivers/system/clock.h"

#define WAIT_STEP_MS 20
#define CANCEL_PATIENCE_NS SECOND
#define OLDEST_VERSION 140000
#define POOLER_REMEDY                                                                                  \
    "connect directly to PostgreSQL's own host and port, since a feed needs sessions of its own, and " \
    "replication"

/* Values must not depend on how the database likes to show them, and no time-out may cut a scan short.
 * A heartbeat has to reach the log, not a standby. Settings that a version lacks are passed over. */
#define SESSION_SETTINGS_SQL                                                                                 \
    "SET statement_timeout = 0; "                                                                            \
    "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES ('TimeZone', 'UTC'), ('DateStyle', "      \
    "'ISO'), "                                                                                               \
    "('IntervalStyle', 'postgres'), ('bytea_output', 'hex'), ('extra_float_digits', '3'), ('row_security', " \
    "'off'), "                                                                                               \
    "('enable_tidscan', 'on'), ('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'), "        \
    "('idle_session_timeout', '0'), ('transaction_timeout', '0'), ('default_transaction_read_only', "        \
    "'off'), "                                                                                               \
    "('default_transaction_isolation', 'read committed'), ('synchronous_commit', 'local'), ('jit', 'off'), " \
    "('max_parallel_workers_per_gather', '0'), ('standard_conforming_strings', 'on'), "                      \
    "('quote_all_identifiers', 'off')%s, "                                                                   \
    "('tcp_keepalives_idle', '30')) wanted(name, value) WHERE pg_catalog.current_setting(name, true) IS "    \
    "NOT "                                                                                                   \
    "NULL"

static char *quoted(const char *prefix, const char *text, char quote, char also_doubled)
{
    struct buffer sql = {0};
    buffer_printf(&sql, "%s%c", prefix, quote);
    for (; *text != '\0'; text++) {
        if (*text == quote || *text == also_doubled)
            buffer_append_byte(&sql, (uint8_t)*text);
        buffer_append_byte(&sql, (uint8_t)*text);
    }
    buffer_append_byte(&sql, (uint8_t)quote);
    return buffer_text(&sql);
}

/* Safe without libpq's help, since the client encoding is UTF-8 or plain bytes. */
char *sql_literal(const char *text)
{
    return quoted(strchr(text, '\\') != NULL ? "E" : "", text, '\'', '\\');
}

char *sql_identifier(const char *name)
{
    return quoted("", name, '"', '"');
}

uint64_t result_number(const PGresult *result, int row, int column)
{
    return row < PQntuples(result) ? strtoull(PQgetvalue(result, row, column), NULL, 10) : 0;
}

bool result_flag(const PGresult *result, int row, int column)
{
    return row < PQntuples(result) && PQgetvalue(result, row, column)[0] == 't';
}

uint64_t lsn_parse(const char *text)
{
    char *slash = NULL;
    uint64_t high = strtoull(text, &slash, 16);
    return *slash == '/' ? high << 32 | strtoull(slash + 1, NULL, 16) : 0;
}

uint64_t result_lsn(const PGresult *result, int row, int column)
{
    return row < PQntuples(result) ? lsn_parse(PQgetvalue(result, row, column)) : 0;
}

static bool is_parameter(const char *name, size_t length)
{
    char *url = text_format("postgres://?%.*s=true", (int)length, name);
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool is_known = options != NULL;
    PQconninfoFree(options);
    free(url);
    return is_known;
}

/* What comes before an @, or after a password, may be part of a password, and is not named. */
static bool check_parameters(const char *url, struct error *error)
{
    for (const char *at = strchr(url, '?'); at != NULL; at = strchr(at, '&')) {
        size_t length = strspn(++at, "abcdefghijklmnopqrstuvwxyz_");
        if (at[length] != '=' || strchr(at, '@') != NULL ||
            memmem(url, (size_t)(at - url), "password=", 9) != NULL)
            break;
        if (!is_parameter(at, length))
            return error_set(
                error, ERROR_USAGE,
                "libpq %d has no parameter \"%.*s\"; correct it, or take it out of the source's URL",
                PQlibVersion() / 10000, (int)length, at);
    }
    return true;
}

/* libpq's own complaint is not passed on, because it quotes the URL. An unescaped @ or / in a password
 * would make part of it a host or a port, which later errors name. */
bool connection_check_url(const char *url, struct error *error)
{
    const char *authority = strstr(url, "://") + 3;
    const char *at = strchr(authority, '@');
    const char *path = authority + strcspn(authority, "/");
    bool misread = at != NULL && at < path && memchr(at + 1, '@', strcspn(at + 1, "?")) != NULL;
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    for (const PQconninfoOption *option = options; option != NULL && option->keyword != NULL; option++)
        if (option->val != NULL && strcmp(option->keyword, "port") == 0)
            misread |= strspn(option->val, "0123456789,") != strlen(option->val) ||
                       (at != NULL && at > path && at < path + strcspn(path, "?"));
    PQconninfoFree(options);
    if (options == NULL && !check_parameters(url, error))
        return false;
    return (options != NULL && !misread) ||
           error_set(error, ERROR_USAGE,
                     "a source is not a valid libpq URI; write "
                     "postgres://USER:PASSWORD@HOST:PORT/DATABASE?PARAMETER="
                     "VALUE, with any @, /, ? or %% in the password percent-encoded");
}

/* libpq's first line is the cause. Verbose, it has the SQLSTATE after the severity. */
static void summarise_libpq(const char *message, char sqlstate[6], struct buffer *summary)
{
    buffer_append(summary, message, strcspn(message, "\n"));
    char *line = buffer_text(summary);
    sqlstate[0] = '\0';
    for (char *code = line; (code = strstr(code, ":  ")) != NULL; code++)
        if (strspn(code + 3, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5 && code[8] == ':') {
            *(char *)mempcpy(sqlstate, code + 3, 5) = '\0';
            memmove(code, code + 8, strlen(code + 8) + 1);
            break;
        }
}

static bool is_class(const char *sqlstate, const char *prefix)
{
    return strncmp(sqlstate, prefix, strlen(prefix)) == 0;
}

/* All of these limits have one SQLSTATE. */
static const char *shortage_remedy(const char *cause, bool replication)
{
    if (strstr(cause, "too many connections for ") != NULL)
        return "raise its CONNECTION LIMIT, or lower scan_connections";
    return replication ? "raise max_wal_senders, or close other replication connections"
                       : "raise max_connections, or lower scan_connections";
}

static void fail_to_connect(struct database *self, PGconn *connection, bool replication)
{
    struct buffer cause = {0};
    summarise_libpq(PQerrorMessage(connection), self->sqlstate, &cause);
    const char *state = self->sqlstate;
    enum error_kind kind = ERROR_FATAL;
    const char *remedy = NULL;
    if (strstr((char *)cause.data, "unsupported startup parameter") != NULL)
        remedy = "that is a connection pooler; " POOLER_REMEDY;
    else if (PQconnectionNeedsPassword(connection) || is_class(state, "28P01"))
        remedy = "give the right password in the URL, PGPASSWORD or ~/.pgpass";
    else if (is_class(state, "28"))
        remedy = "check the user in the URL, and that pg_hba.conf lets it in";
    else if (is_class(state, "3D"))
        remedy = "check the database's name in the URL";
    else if (is_class(state, "0A"))
        remedy = "the server must be able to send its text as UTF-8, so move the data to a database of "
                 "another encoding";
    else if (is_class(state, "42501"))
        remedy = replication ? "give the role the REPLICATION attribute, or its service's role for that, "
                               "such as rds_replication"
                             : "grant the role CONNECT on the database";
    if (remedy == NULL) {
        kind = ERROR_TRANSIENT;
        remedy = is_class(state, "53")
                     ? shortage_remedy((char *)cause.data, replication)
                     : "check that the server is running and that the URL's host and port are right";
    }
    error_set(self->error, kind, "%s; %s", (char *)cause.data, remedy);
    buffer_free(&cause);
}

static enum error_kind kind_of(const char *sqlstate)
{
    static const char *const fatal[] = {"0A", "22", "42501", "42601", "53400", "54"};
    /* Connections, failovers, conflicts, resources, objects that are in use, and operators. */
    static const char *const passing[] = {"08", "25", "40", "42710", "53", "55006", "55P03", "57", "72"};
    for (size_t index = 0; index < COUNT_OF(fatal); index++)
        if (is_class(sqlstate, fatal[index]))
            return ERROR_FATAL;
    for (size_t index = 0; index < COUNT_OF(passing); index++)
        if (is_class(sqlstate, passing[index]))
            return ERROR_TRANSIENT;
    /* An object that is suddenly missing was changed under us, and the next look at the catalog explains it.
     * A damaged page or a value too large to send comes again. */
    return ERROR_REPEATABLE;
}

/* Errors of connections, logins, names, privileges, transactions, limits and files are about no row. */
static bool may_quote_private_value(const struct database *self, const PGresult *result)
{
    static const char *const harmless[] = {"08", "0A", "25", "28", "3D", "3F", "40", "42", "5", "72"};
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    bool may_quote = self->has_private_values && state != NULL;
    for (size_t index = 0; may_quote && index < COUNT_OF(harmless); index++)
        may_quote = !is_class(state, harmless[index]);
    return may_quote;
}

const char *database_complaint(const struct database *self, const PGresult *result)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    return may_quote_private_value(self, result)
               ? "(see the server's log, as its message may quote a private value)"
           : message != NULL ? message
                             : "";
}

bool database_fail(struct database *self, PGconn *connection, const PGresult *result)
{
    if (database_failed(self))
        return false;
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    self->is_nested = PQresultErrorField(result, PG_DIAG_CONTEXT) != NULL;
    if (state == NULL) {
        struct buffer cause = {0};
        summarise_libpq(PQerrorMessage(connection), self->sqlstate, &cause);
        error_set(self->error, ERROR_TRANSIENT, "lost the connection to PostgreSQL: %s",
                  cause.length > 0 ? (char *)cause.data : "the server ended it");
        buffer_free(&cause);
        return false;
    }
    snprintf(self->sqlstate, sizeof self->sqlstate, "%s", state);
    enum error_kind kind = kind_of(state);
    bool is_fatal = kind == ERROR_FATAL;
    const char *hint =
        may_quote_private_value(self, result) ? NULL : PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    if (is_class(state, "22P05"))
        hint = "mend that value in the database";
    return error_set(self->error, kind, "PostgreSQL says: %s%s%s", database_complaint(self, result),
                     hint != NULL || is_fatal ? "; " : "",
                     hint != NULL ? hint
                     : is_fatal   ? "mend that in the database and start the feed again"
                                  : "");
}

bool database_forgive(struct database *self, const char *sqlstate)
{
    if (!database_failed(self) || strcmp(self->sqlstate, sqlstate) != 0)
        return false;
    self->error->kind = ERROR_NONE;
    self->sqlstate[0] = '\0';
    return true;
}

bool database_forgive_missing(struct database *self)
{
    return database_forgive(self, "3F000") || database_forgive(self, "42P01") ||
           database_forgive(self, "42703") || database_forgive(self, "42809");
}

static bool wait_for_input(struct database *self, PGconn *connection)
{
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
    while (socket.fd >= 0 && poll(&socket, 1, WAIT_STEP_MS) <= 0)
        if (!self->host->keep_waiting(self->host))
            return error_set(self->error, ERROR_TRANSIENT, "stopped while waiting for PostgreSQL");
        else if (self->is_abandoned)
            return false;
    return true;
}

/* A pooler makes up the process id that it gives a client. So do some proxies that keep a session to its
 * client, but those pass the client's start-up parameters on, where a pooler has to SET them afterwards.
 * A walsender is never shared. Neither query leaves anything in the session. */
static bool check_session_is_own(struct database *self, PGconn *connection)
{
    PGresult *result = database_query(self, connection,
                                      "SET LOCAL statement_timeout = 0; SELECT pg_catalog.pg_backend_pid()");
    bool is_own = result_number(result, 0, 0) == (uint64_t)PQbackendPID(connection);
    PQclear(result);
    if (!is_own) {
        result = database_query(
            self, connection,
            "SET LOCAL statement_timeout = 0; "
            "SELECT pg_catalog.bool_and(source = 'client' OR setting = '') OR (SELECT backend_type = "
            "'walsender' "
            "FROM pg_catalog.pg_stat_get_activity(pg_catalog.pg_backend_pid())) FROM pg_catalog.pg_settings "
            "WHERE name IN ('application_name', 'client_encoding')");
        is_own = result_flag(result, 0, 0);
        PQclear(result);
    }
    self->is_pooled |= !is_own && !database_failed(self);
    return !database_failed(self) &&
           (is_own ||
            error_set(self->error, ERROR_FATAL, "%s, port %s, is a connection pooler; " POOLER_REMEDY,
                      PQhost(connection), PQport(connection)));
}

static bool establish(struct database *self, PGconn *connection)
{
    if (PQserverVersion(connection) < OLDEST_VERSION)
        return error_set(self->error, ERROR_FATAL, "the server is PostgreSQL %d; upgrade it to 14 or later",
                         PQserverVersion(connection) / 10000);
    if (!check_session_is_own(self, connection))
        return false;
    /* Such a database holds any bytes, and would refuse to send those that are not UTF-8. */
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    if (encoding != NULL && strcmp(encoding, "SQL_ASCII") == 0)
        database_execute(self, connection, "SET client_encoding = SQL_ASCII");
    /* A server on Windows refuses to check for a client that has gone. */
    return database_execute(self, connection, SESSION_SETTINGS_SQL,
                            ", ('client_connection_check_interval', '1s')") ||
           (database_forgive(self, "22023") && database_execute(self, connection, SESSION_SETTINGS_SQL, ""));
}

struct call {
    struct dialing dialing;
    struct database *database;
};

static void explain_failure(struct dialing *dialing, PGconn *connection)
{
    fail_to_connect(((struct call *)dialing)->database, connection, dialing->replication);
}

static enum rank rank_server(struct dialing *dialing, PGconn *connection)
{
    struct database *self = ((struct call *)dialing)->database;
    bool is_standby = connection_is_to_standby(connection);
    bool is_preferred = is_standby == self->to.prefers_standby;
    if (!self->to.seeks_slot || self->catalog != NULL)
        return is_preferred ? RANK_WANTED : RANK_LAST_RESORT;
    PGresult *slot =
        database_query(self, connection,
                       "SELECT pg_catalog.to_json(s)->>'failover' FROM pg_catalog.pg_replication_slots "
                       "s WHERE slot_name = '%s' AND NOT " IS_SYNCED_COPY_SQL,
                       self->slot_name);
    enum rank rank = PQntuples(slot) == 0 ? (is_preferred ? RANK_PREFERRED : RANK_LAST_RESORT)
                     : is_standby && result_flag(slot, 0, 0) ? RANK_FORMER_HOME
                                                             : RANK_WANTED;
    PQclear(slot);
    return rank;
}

PGconn *database_connect(struct database *self, bool replication)
{
    if (database_failed(self))
        return NULL;
    struct call call = {{.to = self->to,
                         .replication = replication || self->is_pooled,
                         .host = self->host,
                         .error = self->error,
                         .explain = explain_failure,
                         .rank = rank_server},
                        self};
    PGconn *connection = hosts_dial(&call.dialing);
    if (connection == NULL)
        return NULL;
    self->to = call.dialing.to;
    self->sqlstate[0] = '\0';
    if (establish(self, connection))
        return connection;
    PQfinish(connection);
    return NULL;
}

static void *send_cancel(void *request)
{
    char ignored[256];
    PQcancel(request, ignored, sizeof ignored);
    PQfreeCancel(request);
    return NULL;
}

/* PQcancel waits for the postmaster without a limit, and before libpq 17 there is no other way to cancel. So
 * it gets a thread, which is left to finish by itself if the server is frozen or out of reach. */
void connection_cancel(PGconn *connection)
{
    PGcancel *request = PQtransactionStatus(connection) == PQTRANS_ACTIVE ? PQgetCancel(connection) : NULL;
    pthread_t thread;
    if (request == NULL || pthread_create(&thread, NULL, send_cancel, request) != 0) {
        PQfreeCancel(request);
        return;
    }
    int64_t deadline = clock_wall_ns() + CANCEL_PATIENCE_NS;
    if (pthread_timedjoin_np(thread, NULL, &(struct timespec){deadline / SECOND, deadline % SECOND}) != 0)
        pthread_detach(thread);
}

static PGresult *run(struct database *self, PGconn *connection, const char *format, va_list arguments)
{
    char *sql = NULL;
    if (database_failed(self))
        return NULL;
    INVARIANT(vasprintf(&sql, format, arguments) >= 0);
    bool going = PQsendQuery(connection, sql) || database_fail(self, connection, NULL);
    free(sql);
    PGresult *last = NULL;
    while (going) {
        while (going && PQisBusy(connection))
            going = wait_for_input(self, connection) &&
                    (PQconsumeInput(connection) || database_fail(self, connection, NULL));
        PGresult *result = going ? PQgetResult(connection) : NULL;
        if (result == NULL)
            break;
        PQclear(last);
        last = result;
        self->answers++;
        if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            database_fail(self, connection, result);
        going = PQresultStatus(result) != PGRES_COPY_BOTH;
    }
    if (!database_failed(self))
        return last;
    PQclear(last);
    return NULL;
}

PGresult *database_query(struct database *self, PGconn *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PGresult *result = run(self, connection, format, arguments);
    va_end(arguments);
    return result;
}

bool database_execute(struct database *self, PGconn *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PQclear(run(self, connection, format, arguments));
    va_end(arguments);
    return !database_failed(self);
}

/* If a pooler cannot give a walsender either, what was said of the pooler stands, unless that may pass. */
static PGconn *connect_first(struct database *self)
{
    PGconn *connection = database_connect(self, false);
    if (!self->is_pooled)
        return connection;
    struct error refusal = *self->error;
    self->error->kind = ERROR_NONE;
    connection = database_connect(self, true);
    if (self->error->kind == ERROR_FATAL)
        *self->error = refusal;
    return connection;
}

bool database_name_slot(struct database *self, const char *name)
{
    if (name == NULL)
        name = self->held_name;
    if (strlen(name) >= sizeof self->slot_name ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
        return error_set(self->error, ERROR_FATAL,
                         "slot_name cannot be \"%s\"; it takes up to 63 of a to z, 0 to 9 and _", name);
    memcpy(self->slot_name, name, strlen(name) + 1);
    return true;
}

bool database_open(struct database *self, const char *url, const struct source_start *start,
                   struct source_host *host, struct error *error)
{
    struct server_choice to = {.url = url, .prefers_standby = hosts_standby_wish(url) != STANDBY_UNASKED};
    return database_open_at(self, to, start, host, error);
}

bool database_open_at(struct database *self, struct server_choice to, const struct source_start *start,
                      struct source_host *host, struct error *error)
{
    *self = (struct database){.to = to,
                              .host = host,
                              .error = error,
                              .has_private_values = column_rules_exist(&start->settings.options)};
    snprintf(self->held_name, sizeof self->held_name, "tidemark_%016" PRIx64 "_%" PRIu32, start->feed_id,
             start->source_id);
    struct postgres_options options = {0};
    if (option_fill(postgres_option_table, &start->settings.options, &options, error))
        database_name_slot(self, to.slot_name != NULL ? to.slot_name : options.slot_name);
    postgres_options_free(&options);
    self->catalog = connect_first(self);
    self->is_standby = connection_is_to_standby(self->catalog);
    PGresult *result = database_query(self, self->catalog,
                                      "SELECT pg_catalog.quote_ident(current_user), "
                                      "pg_catalog.quote_ident(pg_catalog.current_database()), schema "
                                      "FROM pg_catalog.unnest(pg_catalog.current_schemas(true)) schema");
    if (PQntuples(result) > 0) {
        self->role = text_copy(PQgetvalue(result, 0, 0));
        self->name = text_copy(PQgetvalue(result, 0, 1));
    }
    for (int row = 0; row < PQntuples(result); row++)
        if (strcmp(PQgetvalue(result, row, 2), "pg_catalog") != 0)
            text_list_add(&self->search_path, PQgetvalue(result, row, 2));
    PQclear(result);
    return database_execute(self, self->catalog, "SET search_path = pg_catalog");
}

void database_close(struct database *self)
{
    PQfinish(self->catalog);
    free(self->role);
    free(self->name);
    text_list_free(&self->search_path);
    *self = (struct database){0};
}

bool database_reopen(struct database *self, const struct source_start *start)
{
    struct database before = *self;
    database_close(self);
    before.error->kind = ERROR_NONE;
    return database_open_at(self, before.to, start, before.host, before.error);
}

void database_notice(const struct database *self, bool warning, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    INVARIANT(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    self->host->notice(self->host, warning, text);
    free(text);
}
