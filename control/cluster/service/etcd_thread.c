#include "control/cluster/service/etcd_thread.h"

#include <pthread.h>
#include <stdatomic.h>

#include "drivers/etcd/keys.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define RETRY_DELAY_NS (200 * MILLISECOND)

struct etcd_thread {
    struct etcd_port port;
    struct mailbox errands;
    struct mailbox news;
    atomic_bool must_stop;
    pthread_t thread;

    /* The thread's. */
    struct etcd_connection connection;
    struct grpc_call watch;
    int64_t revision; /* up to which the changes have been told */
    struct wait_set waits;
    struct error error;
};

static void tell(struct etcd_thread *self, struct etcd_news news)
{
    struct etcd_news *letter = NEW(struct etcd_news);
    *letter = news;
    mailbox_post(&self->news, &letter->letter);
}

static bool begin_watching(struct etcd_thread *self)
{
    struct etcd_pairs pairs = {0};
    if (!etcd_connect_for_keys(&self->connection) ||
        !etcd_read(&self->connection, ROSTER_PREFIX, ETCD_PREFIX, &pairs, &self->revision)) {
        etcd_pairs_free(&pairs);
        return false;
    }
    tell(self, (struct etcd_news){.kind = NEWS_SNAPSHOT, .pairs = pairs});
    etcd_watch_start(&self->connection, &self->watch, ROSTER_PREFIX, self->revision);
    return true;
}

static bool tell_changes(struct etcd_thread *self)
{
    struct etcd_pairs changes = {0};
    bool is_sound = etcd_watch_take(&self->connection, &self->watch, &changes, &self->revision);
    if (is_sound && changes.count > 0)
        tell(self, (struct etcd_news){.kind = NEWS_CHANGES, .pairs = changes});
    else
        etcd_pairs_free(&changes);
    return is_sound;
}

static bool await_changes(struct etcd_thread *self, int64_t revision)
{
    struct grpc *grpc = &self->connection.grpc;
    int64_t deadline_ns = clock_steady_ns() + self->connection.waiter.patience_ns;
    while (tell_changes(self)) {
        if (self->revision >= revision)
            return true;
        if (!etcd_socket_wait(&grpc->socket, grpc_events(grpc), deadline_ns))
            return etcd_blame(&self->connection);
    }
    return false;
}

static bool run_errand(struct etcd_thread *self, const struct etcd_errand *errand, struct etcd_news *answer)
{
    struct etcd_connection *connection = &self->connection;
    bool is_done = true;
    int64_t revision = 0;
    bool is_answered =
        errand->kind == ERRAND_GRANT   ? etcd_grant(connection, errand->seconds, &answer->lease)
        : errand->kind == ERRAND_RENEW ? etcd_renew(connection, errand->lease, &is_done)
        : errand->kind == ERRAND_REVOKE
            ? etcd_revoke(connection, errand->lease)
            : etcd_commit(connection, &errand->transaction, &revision) && await_changes(self, revision);
    is_done &= errand->kind != ERRAND_COMMIT || revision != 0;
    answer->kind = !is_answered ? NEWS_UNKNOWN : is_done ? NEWS_DONE : NEWS_REFUSED;
    return is_answered;
}

/* Returns when the connection has failed. */
static void serve(struct etcd_thread *self)
{
    struct grpc *grpc = &self->connection.grpc;
    for (bool is_sound = true; is_sound && tell_changes(self);) {
        doorbell_arm(self->errands.bell);
        if (self->must_stop)
            return;
        struct etcd_errand *errand = (struct etcd_errand *)mailbox_take(&self->errands);
        if (errand == NULL) {
            wait_set_add(&self->waits, grpc->socket.descriptor, grpc_events(grpc));
            doorbell_wait(self->errands.bell, &self->waits, SECOND);
            continue;
        }
        doorbell_disarm(self->errands.bell);
        struct etcd_news answer = {0};
        is_sound = run_errand(self, errand, &answer);
        tell(self, answer);
        etcd_errand_destroy(errand);
    }
}

static void *run(void *argument)
{
    struct etcd_thread *self = argument;
    pthread_setname_np(pthread_self(), "etcd");
    while (!self->must_stop) {
        int64_t earliest_retry_ns = clock_steady_ns() + RETRY_DELAY_NS;
        if (begin_watching(self))
            serve(self);
        grpc_finish(&self->connection.grpc, &self->watch);
        etcd_disconnect(&self->connection);
        tell(self, (struct etcd_news){.kind = NEWS_AWAY,
                                      .cause = text_copy(self->error.text),
                                      .needs_operator = self->error.kind == ERROR_FATAL});
        for (struct letter *errand; (errand = mailbox_take(&self->errands)) != NULL;) {
            tell(self, (struct etcd_news){.kind = NEWS_UNKNOWN});
            etcd_errand_destroy((struct etcd_errand *)errand);
        }
        int64_t pause_ns = earliest_retry_ns - clock_steady_ns();
        if (pause_ns > 0 && !self->must_stop)
            clock_sleep_ns(pause_ns);
    }
    return NULL;
}

static bool keeps_waiting(void *context)
{
    return !((struct etcd_thread *)context)->must_stop;
}

static void send_errand(struct etcd_port *port, struct etcd_errand *errand)
{
    mailbox_post(&((struct etcd_thread *)port)->errands, &errand->letter);
}

static struct etcd_news *receive_news(struct etcd_port *port)
{
    return (struct etcd_news *)mailbox_take(&((struct etcd_thread *)port)->news);
}

struct etcd_port *etcd_thread_start(const struct etcd_address *address, int64_t patience_ns,
                                    struct doorbell *bell, struct error *error)
{
    struct etcd_thread *self = NEW(struct etcd_thread);
    *self = (struct etcd_thread){.port = {send_errand, receive_news},
                                 .errands.bell = doorbell_create(error),
                                 .news.bell = bell,
                                 .connection = {.address = address,
                                                .waiter = {keeps_waiting, self, patience_ns},
                                                .error = &self->error}};
    int failure = self->errands.bell != NULL ? pthread_create(&self->thread, NULL, run, self) : -1;
    if (failure == 0)
        return &self->port;
    if (failure > 0)
        error_set(error, ERROR_FATAL, "cannot start a thread: %s; raise `ulimit -u`", strerror(failure));
    doorbell_destroy(self->errands.bell);
    free(self);
    return NULL;
}

void etcd_thread_stop(struct etcd_port *port)
{
    struct etcd_thread *self = (struct etcd_thread *)port;
    if (self == NULL)
        return;
    self->must_stop = true;
    doorbell_ring(self->errands.bell);
    pthread_join(self->thread, NULL);
    for (struct letter *errand; (errand = mailbox_take(&self->errands)) != NULL;)
        etcd_errand_destroy((struct etcd_errand *)errand);
    for (struct etcd_news *news; (news = receive_news(port)) != NULL;)
        etcd_news_destroy(news);
    doorbell_destroy(self->errands.bell);
    VECTOR_FREE(self->waits);
    free(self);
}
