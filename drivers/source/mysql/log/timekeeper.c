#include "drivers/source/mysql/log/timekeeper.h"

#include "drivers/source/mysql/connection/choice.h"
#include "drivers/source/mysql/connection/thread_group.h"
#include "drivers/system/clock.h"

#define UPSTREAMS_MAX 32
#define RETRY_INTERVAL_NS (2 * SECOND)
#define REPLICA_POLL_NS (20 * MILLISECOND)
#define LAG_WARNING_NS (10 * SECOND)

/* A server from which the source's replicates, directly or not. */
struct ancestor {
    struct mysql_host address;
    struct sql_client client;
    struct error error;
    int64_t retry_ns;
};

struct timekeeper {
    struct thread_group group;
    struct sql_client *like;
    int64_t interval_ns;
    atomic_bool is_silent; /* the server; the thread writes it */
    /* Under the lock. */
    bool is_hurried;
    struct moment newest;
    char *warning;
    bool has_failed;
    /* The session's. */
    bool has_unread;
    /* The thread's, until it has failed. */
    struct sql_client client;
    struct error error;
    VECTOR(struct ancestor *) ancestors;
    bool has_warned;
    int64_t next_search_ns;
};

/* What the primaries at the top have committed. */
struct sample {
    int64_t time;
    struct buffer gtids;
    uint32_t visited[UPSTREAMS_MAX];
    size_t visited_count;
    const char *obstacle;
};

void moment_free(struct moment *moment)
{
    gtid_set_free(&moment->executed);
    *moment = (struct moment){0};
}

/* Takes over the text. It is given once, until all is well again. */
static void warn(struct timekeeper *self, char *text)
{
    if (self->has_warned) {
        free(text);
        return;
    }
    self->has_warned = true;
    thread_group_lock(&self->group);
    free(self->warning);
    self->warning = text;
    thread_group_unlock(&self->group);
    thread_group_tell(&self->group);
}

static struct ancestor *reach(struct timekeeper *self, const struct upstream *upstream)
{
    struct ancestor *found = NULL;
    VECTOR_EACH (known, self->ancestors)
        if (strcmp((*known)->address.name, upstream->address.name) == 0 &&
            (*known)->address.port == upstream->address.port)
            found = *known;
    if (found == NULL) {
        found = *VECTOR_PUSH(self->ancestors) = NEW(struct ancestor);
        found->address = (struct mysql_host){text_copy(upstream->address.name), upstream->address.port};
        found->client = sql_client_of(self->client.url, &self->group.host, &found->error);
        found->client.wait.patience_ns = self->client.wait.patience_ns;
    }
    if ((found->client.handle == NULL || found->error.kind != ERROR_NONE) &&
        clock_steady_ns() >= found->retry_ns) {
        /* A server blocks a host whose logins keep failing. */
        int64_t interval_ns = found->error.kind == ERROR_FATAL ? 30 * RETRY_INTERVAL_NS : RETRY_INTERVAL_NS;
        found->error.kind = ERROR_NONE;
        sql_client_connect(&found->client, &found->address);
        found->retry_ns = clock_steady_ns() + interval_ns;
    }
    if (found->error.kind == ERROR_NONE && upstream->server_id != 0 &&
        upstream->server_id != found->client.server_id)
        error_set(&found->error, ERROR_TRANSIENT, "%s is another server from here", found->client.label);
    return found;
}

static bool has_visited(const struct sample *sample, uint32_t server_id)
{
    for (size_t index = 0; index < sample->visited_count; index++)
        if (sample->visited[index] == server_id)
            return true;
    return sample->visited_count == UPSTREAMS_MAX;
}

static void sample_upstreams(struct timekeeper *self, const struct server_role *role, struct sample *sample)
{
    if (role->is_replica && role->upstreams.count == 0)
        sample->obstacle = self->client.is_mariadb ? "the user lacks SLAVE MONITOR, which shows where that is"
                                                   : "the server does not say where that is";
    VECTOR_EACH (upstream, role->upstreams) {
        if (has_visited(sample, upstream->server_id))
            continue;
        struct sql_client *client = &reach(self, upstream)->client;
        struct server_role above;
        int64_t time = server_read_time(client);
        char *gtids = sql_client_value(client, "SELECT @@global.%s",
                                       client->is_mariadb ? "gtid_binlog_pos" : "gtid_executed");
        buffer_printf(&sample->gtids, "%s,", gtids);
        sample->time = LESSER(sample->time, time);
        if (!server_read_role(client, &above)) {
            sample->obstacle = client->error->text;
        } else if (!has_visited(sample, client->server_id)) {
            sample->visited[sample->visited_count++] = client->server_id;
            sample_upstreams(self, &above, sample);
        }
        server_role_free(&above);
        free(gtids);
    }
}

static void leave_if_replaced(struct timekeeper *self)
{
    if (clock_steady_ns() < self->next_search_ns || sql_client_failed(&self->client))
        return;
    if (another_primary_exists(&self->client))
        error_set(&self->error, ERROR_TRANSIENT,
                  "%s gets no more changes, and the URL leads to a new primary", self->client.label);
    self->next_search_ns = clock_steady_ns() + RETRY_INTERVAL_NS;
}

static void await_replay(struct timekeeper *self, const char *gtids)
{
    struct sql_client *client = &self->client;
    const char *applied_sql =
        client->is_mariadb ? "CONCAT(@@gtid_slave_pos, ',', @@gtid_binlog_pos)" : "@@global.gtid_executed";
    struct gtid_set wanted = {0};
    struct gtid_set applied = {0};
    gtid_set_parse(&wanted, gtids, client->is_mariadb);
    int64_t began_ns = clock_steady_ns();
    for (int64_t waited_ns = 0;
         server_read_gtids(client, applied_sql, &applied) && !gtid_set_covers(&applied, &wanted) &&
         sql_client_pause(client, REPLICA_POLL_NS);
         waited_ns = clock_steady_ns() - began_ns) {
        if (waited_ns > LAG_WARNING_NS)
            warn(self, text_format("the replica %s is behind its primary, and RESOLVED waits for it; check "
                                   "that its replication runs",
                                   client->label));
        if (waited_ns > RETRY_INTERVAL_NS)
            leave_if_replaced(self);
        if (waited_ns > RETRY_INTERVAL_NS) { /* it may have been promoted, and never get them */
            struct server_role role;
            if (server_read_role(client, &role) && !role.is_replica)
                error_set(client->error, ERROR_TRANSIENT, "%s is no replica any more", client->label);
            server_role_free(&role);
        }
    }
    self->has_warned &= clock_steady_ns() - began_ns > RETRY_INTERVAL_NS;
    gtid_set_free(&applied);
    gtid_set_free(&wanted);
}

static struct moment take_moment(struct timekeeper *self)
{
    struct sql_client *client = &self->client;
    struct moment moment = {.taken_ns = clock_steady_ns(), .time = server_read_time(client)};
    moment.clock_offset_ns = moment.time - clock_steady_ns();
    struct sample sample = {.time = moment.time, .visited = {client->server_id}, .visited_count = 1};
    struct server_role role;
    if (server_read_role(client, &role))
        sample_upstreams(self, &role, &sample);
    if (sample.obstacle != NULL || (role.is_read_only && !role.is_replica))
        leave_if_replaced(self);
    if (sample.obstacle != NULL)
        warn(self, text_format("RESOLVED moves only with the commits that the replica %s applies, as its "
                               "primary cannot be asked: %s",
                               client->label, sample.obstacle));
    else if (role.is_replica)
        await_replay(self, buffer_text(&sample.gtids));
    moment.time = sample.obstacle != NULL ? 0 : sample.time;
    server_read_executed(client, &moment.executed);
    buffer_free(&sample.gtids);
    server_role_free(&role);
    return moment;
}

static void *run(void *argument)
{
    struct timekeeper *self = argument;
    sql_client_join(&self->client, self->like);
    for (bool goes_on = true; goes_on;) {
        struct moment moment = take_moment(self);
        self->is_silent = self->client.wait.has_timed_out;
        thread_group_lock(&self->group);
        moment_free(&self->newest);
        self->newest = moment;
        self->has_failed = sql_client_failed(&self->client);
        thread_group_unlock(&self->group);
        thread_group_tell(&self->group);

        thread_group_lock(&self->group);
        goes_on = !self->has_failed && !self->group.is_stopping;
        int64_t due_ns = moment.taken_ns + self->interval_ns;
        while (goes_on && !self->is_hurried && clock_steady_ns() < due_ns)
            goes_on = thread_group_wait(&self->group, due_ns - clock_steady_ns());
        self->is_hurried = false;
        thread_group_unlock(&self->group);
    }
    return NULL;
}

struct timekeeper *timekeeper_start(struct sql_client *like, int64_t interval_ns)
{
    struct timekeeper *self = NEW(struct timekeeper);
    self->like = like;
    like->wait.is_silent = &self->is_silent;
    self->interval_ns = interval_ns;
    self->client = sql_client_of(like->url, &self->group.host, &self->error);
    self->client.wait.patience_ns = like->url->connect_timeout_ns;
    if (thread_group_open(&self->group, like->error) &&
        thread_group_add(&self->group, run, self, like->error))
        return self;
    timekeeper_stop(self);
    return NULL;
}

void timekeeper_stop(struct timekeeper *self)
{
    if (self == NULL)
        return;
    thread_group_stop(&self->group);
    self->like->wait.is_silent = NULL;
    VECTOR_EACH (ancestor, self->ancestors) {
        sql_client_close(&(*ancestor)->client);
        free((*ancestor)->address.name);
        free(*ancestor);
    }
    VECTOR_FREE(self->ancestors);
    sql_client_close(&self->client);
    moment_free(&self->newest);
    free(self->warning);
    free(self);
}

void timekeeper_hurry(struct timekeeper *self)
{
    thread_group_lock(&self->group);
    self->is_hurried = true;
    thread_group_unlock(&self->group);
}

void timekeeper_tend(struct timekeeper *self, struct moment *moment)
{
    if (LIKELY(!thread_group_take_news(&self->group) && !(self->has_unread && moment->taken_ns == 0)))
        return;
    thread_group_lock(&self->group);
    char *warning = self->warning;
    self->warning = NULL;
    if (self->has_failed && !sql_client_failed(self->like)) {
        *self->like->error = self->error;
    } else if (!self->has_failed && moment->taken_ns == 0) {
        *moment = self->newest;
        self->newest = (struct moment){0};
    }
    self->has_unread = self->newest.taken_ns != 0;
    thread_group_unlock(&self->group);
    if (warning != NULL)
        host_tell(self->like->wait.host, true, "%s", warning);
    free(warning);
}

void timekeeper_prepare_sleep(const struct timekeeper *self, struct wait_set *set)
{
    thread_group_prepare_sleep(&self->group, set);
}
