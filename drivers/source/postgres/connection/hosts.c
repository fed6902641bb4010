#include "drivers/source/postgres/connection/hosts.h"

#include "drivers/system/clock.h"

#define WAIT_STEP_MS 20
#define CONNECT_TIMEOUT_NS (10 * SECOND)
#define HEAD_START_NS SECOND
#define REDIAL_NS SECOND
#define DEFAULT_PORT "5432"

static const char *value_of(const PQconninfoOption *options, const char *keyword)
{
    for (; options != NULL && options->keyword != NULL; options++)
        if (strcmp(options->keyword, keyword) == 0)
            return options->val;
    return NULL;
}

static size_t count_items(const char *list)
{
    size_t count = list != NULL && *list != '\0';
    for (; count > 0 && *list != '\0'; list++)
        count += *list == ',';
    return count;
}

/* Lists that do not match are left whole, for libpq to refuse. */
size_t hosts_count(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const char *port = value_of(options, "port");
    size_t names = count_items(value_of(options, "host"));
    size_t addresses = count_items(value_of(options, "hostaddr"));
    size_t count = GREATER(names, addresses);
    bool matches = (names == 0 || addresses == 0 || names == addresses) &&
                   (port != NULL ? count_items(port) <= 1 || count_items(port) == count
                                 : count_items(getenv("PGPORT")) <= 1);
    PQconninfoFree(options);
    return matches ? GREATER(count, 1) : 1;
}

static void keep_item(char *list, size_t index)
{
    const char *item = list;
    for (; index > 0 && strchr(item, ',') != NULL; index--)
        item = strchr(item, ',') + 1;
    size_t length = strcspn(item, ",");
    memmove(list, item, length);
    list[length] = '\0';
}

struct parameters {
    VECTOR(const char *) keywords;
    VECTOR(const char *) values;
};

static void add(struct parameters *parameters, const char *keyword, const char *value)
{
    *VECTOR_PUSH(parameters->keywords) = keyword;
    *VECTOR_PUSH(parameters->values) = value;
}

/* The URL overrides what comes before it, and not what comes after. */
static PGconn *start_connection(const struct dialing *self, size_t index)
{
    struct parameters parameters = {0};
    add(&parameters, "fallback_application_name", "tidemark");
    add(&parameters, "keepalives_idle", "30");
    add(&parameters, "keepalives_interval", "5");
    add(&parameters, "tcp_user_timeout", "60000");
    PQconninfoOption *options = hosts_count(self->url) > 1 ? PQconninfoParse(self->url, NULL) : NULL;
    if (options == NULL)
        add(&parameters, "dbname", self->url);
    for (PQconninfoOption *option = options; option != NULL && option->keyword != NULL; option++) {
        if (option->val == NULL)
            continue;
        bool is_port = strcmp(option->keyword, "port") == 0;
        if (is_port || strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "hostaddr") == 0)
            keep_item(option->val, index);
        add(&parameters, option->keyword, is_port && option->val[0] == '\0' ? DEFAULT_PORT : option->val);
    }
    add(&parameters, "client_encoding", "UTF8");
    add(&parameters, "replication", self->replication ? "database" : "false");
    add(&parameters, NULL, NULL);
    PGconn *connection =
        PQconnectStartParams(parameters.keywords.items, parameters.values.items, options == NULL);
    PQconninfoFree(options);
    VECTOR_FREE(parameters.keywords);
    VECTOR_FREE(parameters.values);
    return connection;
}

static int64_t connect_deadline(PGconn *connection)
{
    PQconninfoOption *options = PQconninfo(connection);
    const char *seconds = value_of(options, "connect_timeout");
    int64_t timeout_ns =
        seconds != NULL ? CLAMPED(strtoll(seconds, NULL, 10), 0, 86400) * SECOND : CONNECT_TIMEOUT_NS;
    PQconninfoFree(options);
    return timeout_ns > 0 ? clock_steady_ns() + timeout_ns : NEVER;
}

bool connection_is_to_standby(const PGconn *connection)
{
    const char *value = PQparameterStatus(connection, "in_hot_standby");
    return value != NULL && strcmp(value, "on") == 0;
}

/* While one host is silent the others are tried again, since one of them may be promoted meanwhile. */
struct attempt {
    size_t index;
    PGconn *connection; /* while it is under way */
    PostgresPollingStatusType status;
    int64_t due_ns; /* of its start, or of its end while it is under way */
    bool has_ended; /* at least once */
    char *failure;
    bool is_refused;
};

struct race {
    struct dialing *dialing;
    VECTOR(struct attempt) attempts;
    PGconn *best;
};

static void ignore_notice(void *argument, const PGresult *notice)
{
    (void)argument, (void)notice;
}

static void begin(const struct race *race, struct attempt *attempt)
{
    PGconn *connection = attempt->connection = start_connection(race->dialing, attempt->index);
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PQsetNoticeReceiver(connection, ignore_notice, NULL);
    attempt->status = PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    attempt->due_ns = connect_deadline(connection);
}

static bool has_primary(const struct race *race)
{
    return race->best != NULL && !connection_is_to_standby(race->best);
}

static void end(struct race *race, struct attempt *attempt)
{
    struct error *error = race->dialing->error;
    PGconn *connection = attempt->connection;
    if (attempt->status == PGRES_POLLING_FAILED) {
        race->dialing->explain(race->dialing, connection);
    } else if (attempt->status != PGRES_POLLING_OK) {
        error_set(error, ERROR_TRANSIENT,
                  "PostgreSQL at %s, port %s, does not answer; check the URL's host and port, and any "
                  "firewall on the way",
                  PQhost(connection), PQport(connection));
    } else if (race->best == NULL || !connection_is_to_standby(connection)) {
        connection = race->best;
        race->best = attempt->connection;
        race->dialing->place = attempt->index + 1;
    }
    PQfinish(connection);
    free(attempt->failure);
    bool is_refused = error->kind == ERROR_FATAL;
    *attempt = (struct attempt){.index = attempt->index,
                                .due_ns = is_refused ? NEVER : clock_steady_ns() + REDIAL_NS,
                                .has_ended = true,
                                .failure = error->kind != ERROR_NONE ? text_copy(error->text) : NULL,
                                .is_refused = is_refused};
    error->kind = ERROR_NONE;
}

static struct pollfd socket_of(const struct attempt *attempt)
{
    return (struct pollfd){.fd = PQsocket(attempt->connection),
                           .events = attempt->status == PGRES_POLLING_READING ? POLLIN : POLLOUT};
}

/* Returns whether the race goes on. */
static bool advance(struct race *race)
{
    bool all_have_ended = true;
    VECTOR_EACH (attempt, race->attempts) {
        bool is_next = all_have_ended && !attempt->has_ended;
        if (attempt->connection == NULL && (is_next || clock_steady_ns() >= attempt->due_ns))
            begin(race, attempt);
        struct pollfd socket = socket_of(attempt);
        bool has_moved = socket.fd >= 0 && attempt->status != PGRES_POLLING_FAILED && poll(&socket, 1, 0) > 0;
        if (has_moved)
            attempt->status = PQconnectPoll(attempt->connection);
        if (attempt->connection != NULL &&
            (attempt->status == PGRES_POLLING_OK || attempt->status == PGRES_POLLING_FAILED ||
             (!has_moved && clock_steady_ns() > attempt->due_ns)))
            end(race, attempt);
        if (has_primary(race))
            return false;
        all_have_ended &= attempt->has_ended;
    }
    return !all_have_ended;
}

static bool wait_for_any(const struct race *race)
{
    VECTOR(struct pollfd) sockets = {0};
    VECTOR_EACH (attempt, race->attempts)
        *VECTOR_PUSH(sockets) = socket_of(attempt);
    bool is_ready = poll(sockets.items, sockets.count, WAIT_STEP_MS) > 0;
    VECTOR_FREE(sockets);
    struct dialing *dialing = race->dialing;
    return is_ready || dialing->host->keep_waiting(dialing->host) ||
           error_set(dialing->error, ERROR_TRANSIENT, "stopped while waiting for PostgreSQL");
}

static void report_failures(const struct race *race)
{
    struct buffer lines = {0};
    bool all_refused = true;
    VECTOR_EACH (attempt, race->attempts)
        if (attempt->failure != NULL) {
            buffer_printf(&lines, "%s%s", lines.length > 0 ? "\n" : "", attempt->failure);
            all_refused &= attempt->is_refused;
        }
    /* Where the others refuse the role, a standby that takes it would hide the cause. */
    if (lines.length > 0 && (race->best == NULL || all_refused))
        error_set(race->dialing->error, all_refused ? ERROR_FATAL : ERROR_TRANSIENT, "%s",
                  buffer_text(&lines));
    buffer_free(&lines);
}

PGconn *hosts_dial(struct dialing *self)
{
    struct race race = {.dialing = self};
    size_t first = self->place != 0 ? self->place - 1 : 0;
    size_t count = self->place != 0 ? 1 : hosts_count(self->url);
    for (size_t turn = 0; turn < count; turn++)
        *VECTOR_PUSH(race.attempts) = (struct attempt){
            .index = first + turn, .due_ns = clock_steady_ns() + (int64_t)turn * HEAD_START_NS};
    while (advance(&race) && wait_for_any(&race))
        continue;
    if (self->error->kind == ERROR_NONE && !has_primary(&race))
        report_failures(&race);
    VECTOR_EACH (attempt, race.attempts) {
        PQfinish(attempt->connection);
        free(attempt->failure);
    }
    VECTOR_FREE(race.attempts);
    if (self->error->kind == ERROR_NONE)
        return race.best;
    PQfinish(race.best);
    return NULL;
}
