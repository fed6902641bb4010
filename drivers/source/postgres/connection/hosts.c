#include "drivers/source/postgres/connection/hosts.h"

#include <netdb.h>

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

enum standby_wish hosts_standby_wish(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const char *value = value_of(options, "target_session_attrs");
    enum standby_wish wish = value == NULL                          ? STANDBY_UNASKED
                             : strcmp(value, "standby") == 0        ? STANDBY_REQUIRED
                             : strcmp(value, "prefer-standby") == 0 ? STANDBY_PREFERRED
                                                                    : STANDBY_UNASKED;
    PQconninfoFree(options);
    return wish;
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

/* None where libpq needs no help: for a socket, a given hostaddr, or a name with one address or none. */
static struct text_list addresses_of(const char *url, size_t index)
{
    struct text_list addresses = {0};
    struct addrinfo *found = NULL;
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    char *name = (char *)value_of(options, "host");
    if (name != NULL && hosts_count(url) > 1)
        keep_item(name, index);
    if (name != NULL && strchr("/@", name[0]) == NULL && value_of(options, "hostaddr") == NULL &&
        getenv("PGHOSTADDR") == NULL &&
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        found = NULL; /* libpq will say why */
    for (const struct addrinfo *one = found; one != NULL && found->ai_next != NULL; one = one->ai_next) {
        char text[ADDRESS_SIZE];
        if (getnameinfo(one->ai_addr, one->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0 &&
            !text_list_has(&addresses, text))
            text_list_add(&addresses, text);
    }
    if (found != NULL)
        freeaddrinfo(found);
    PQconninfoFree(options);
    return addresses;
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
static PGconn *start_connection(const struct dialing *self, size_t index, const char *address)
{
    const char *url = self->to.url;
    struct parameters parameters = {0};
    add(&parameters, "fallback_application_name", "tidemark");
    add(&parameters, "keepalives_idle", "30");
    add(&parameters, "keepalives_interval", "5");
    add(&parameters, "tcp_user_timeout", "60000");
    PQconninfoOption *options = hosts_count(url) > 1 ? PQconninfoParse(url, NULL) : NULL;
    if (options == NULL)
        add(&parameters, "dbname", url);
    for (PQconninfoOption *option = options; option != NULL && option->keyword != NULL; option++) {
        if (option->val == NULL)
            continue;
        bool is_port = strcmp(option->keyword, "port") == 0;
        if (is_port || strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "hostaddr") == 0)
            keep_item(option->val, index);
        add(&parameters, option->keyword, is_port && option->val[0] == '\0' ? DEFAULT_PORT : option->val);
    }
    if (address[0] != '\0')
        add(&parameters, "hostaddr", address);
    /* libpq would leave a standby once it is promoted, and never reach the primary. */
    if (hosts_standby_wish(url) != STANDBY_UNASKED)
        add(&parameters, "target_session_attrs", "any");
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
    char address[ADDRESS_SIZE];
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
    enum rank rank; /* of that one */
};

static void ignore_notice(void *argument, const PGresult *notice)
{
    (void)argument, (void)notice;
}

static void begin(const struct race *race, struct attempt *attempt)
{
    PGconn *connection = attempt->connection =
        start_connection(race->dialing, attempt->index, attempt->address);
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PQsetNoticeReceiver(connection, ignore_notice, NULL);
    attempt->status = PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    attempt->due_ns = connect_deadline(connection);
}

/* Returns the connection that is not needed. */
static PGconn *keep_better(struct race *race, const struct attempt *attempt)
{
    struct dialing *dialing = race->dialing;
    enum rank rank = dialing->rank(dialing, attempt->connection);
    if (rank <= race->rank || dialing->error->kind != ERROR_NONE)
        return attempt->connection;
    PGconn *worse = race->best;
    race->best = attempt->connection;
    race->rank = rank;
    dialing->to.place = attempt->index + 1;
    memcpy(dialing->to.address, attempt->address, ADDRESS_SIZE);
    return worse;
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
    } else {
        connection = keep_better(race, attempt);
    }
    PQfinish(connection);
    free(attempt->failure);
    attempt->connection = NULL;
    attempt->has_ended = true;
    attempt->failure = error->kind != ERROR_NONE ? text_copy(error->text) : NULL;
    attempt->is_refused = error->kind == ERROR_FATAL;
    attempt->due_ns = attempt->is_refused ? NEVER : clock_steady_ns() + REDIAL_NS;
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
        if (race->rank == RANK_WANTED)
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

/* A server need not listen on every address of its name. */
static bool host_has_refused(const struct race *race, size_t index)
{
    VECTOR_EACH (attempt, race->attempts)
        if (attempt->index == index && attempt->is_refused)
            return true;
    return false;
}

static bool host_has_answered(const struct race *race, size_t index)
{
    VECTOR_EACH (attempt, race->attempts)
        if (attempt->index == index && attempt->failure == NULL)
            return true;
    return false;
}

static void report_failures(const struct race *race)
{
    struct buffer lines = {0};
    bool all_refused = true;
    VECTOR_EACH (attempt, race->attempts)
        if (!host_has_answered(race, attempt->index) &&
            attempt->is_refused == host_has_refused(race, attempt->index)) {
            buffer_printf(&lines, "%s%s", lines.length > 0 ? "\n" : "", attempt->failure);
            all_refused &= attempt->is_refused;
        }
    bool is_missed = race->best != NULL && race->dialing->to.awaits_all;
    if (lines.length > 0 && is_missed)
        buffer_append_text(&lines,
                           "\nthe servers that answer lack the feed's slot; if its standby is gone for "
                           "good, " RESCAN_REMEDY);
    /* Where the others refuse the role, one that takes it would hide the cause. */
    if (lines.length > 0 && (race->best == NULL || all_refused || is_missed))
        error_set(race->dialing->error, all_refused ? ERROR_FATAL : ERROR_TRANSIENT, "%s",
                  buffer_text(&lines));
    buffer_free(&lines);
}

static void enter(struct race *race, size_t index, const char *address)
{
    int64_t due_ns = clock_steady_ns() + (int64_t)race->attempts.count * HEAD_START_NS;
    struct attempt *attempt = VECTOR_PUSH(race->attempts);
    *attempt = (struct attempt){.index = index, .due_ns = due_ns};
    memcpy(attempt->address, address, strlen(address) + 1);
}

static void enter_host(struct race *race, size_t index)
{
    const struct server_choice *to = &race->dialing->to;
    struct text_list addresses =
        to->address[0] == '\0' ? addresses_of(to->url, index) : (struct text_list){0};
    if (addresses.count == 0)
        enter(race, index, to->address);
    VECTOR_EACH (address, addresses)
        enter(race, index, *address);
    text_list_free(&addresses);
}

PGconn *hosts_dial(struct dialing *self)
{
    struct race race = {.dialing = self};
    for (size_t place = 1; place <= hosts_count(self->to.url); place++)
        if (self->to.place == 0 || self->to.place == place)
            enter_host(&race, place - 1);
    while (advance(&race) && wait_for_any(&race))
        continue;
    if (self->error->kind == ERROR_NONE && race.rank != RANK_WANTED)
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
