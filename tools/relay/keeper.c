#include "tools/relay/keeper.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "drivers/net/port/udp_queue.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

#define RETRY_DELAY_MIN_NS (50 * MILLISECOND)
#define RETRY_DELAY_MAX_NS (2 * SECOND)

/* The keeper makes and frees all of it, so it may shut the link's socket down at any time. */
struct worker {
    const struct keeper *keeper;
    struct link *link;
    struct port_queue *queue;
    struct doorbell *bell;
    pthread_t thread;
};

static void hang_up(const struct worker *worker)
{
    shutdown(worker->link->channel->descriptor, SHUT_RDWR);
}

static void *work(void *argument)
{
    const struct worker *self = argument;
    pthread_setname_np(pthread_self(), "relay");
    struct relay *relay = relay_create(self->keeper->driver, self->keeper->url, self->link, self->queue);
    relay_set_privacy(relay, self->keeper->privacy);
    relay_run(relay, self->bell);
    relay_destroy(relay);
    hang_up(self);
    return NULL;
}

static void worker_free(struct worker *worker)
{
    link_destroy(worker->link);
    udp_queue_close(worker->queue);
    doorbell_destroy(worker->bell);
    free(worker);
}

static bool start_thread(pthread_t *thread, void *(*function)(void *), void *argument, struct error *error)
{
    int failure = pthread_create(thread, NULL, function, argument);
    return failure == 0 ||
           error_set(error, ERROR_FATAL, "cannot start a thread: %s; raise `ulimit -u`", strerror(failure));
}

static bool start_worker(struct keeper *self, const struct spare_link *taken, struct error *error)
{
    struct udp_settings settings = {.payload_max = udp_route_payload_max(&taken->data, taken->datagram_max),
                                    .stand_in = taken->data.address};
    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){.keeper = self, .link = link_create(taken->channel, taken->version)};
    if ((worker->queue = udp_queue_open(settings, error)) != NULL &&
        (worker->bell = doorbell_create(error)) != NULL &&
        start_thread(&worker->thread, work, worker, error)) {
        log_info("source %s: serving a feed", self->source);
        *VECTOR_PUSH(self->workers) = worker;
        return true;
    }
    worker_free(worker);
    error->kind = ERROR_TRANSIENT;
    return false;
}

static void reap_workers(struct keeper *self, int (*join)(pthread_t, void **))
{
    for (size_t index = self->workers.count; index-- > 0;)
        if (join(self->workers.items[index]->thread, NULL) == 0) {
            worker_free(self->workers.items[index]);
            VECTOR_REMOVE(self->workers, index);
        }
}

/* Offers link after link, until one fails. Returns whether the appliance accepted any. */
static bool offer_links(struct keeper *self, struct error *error)
{
    bool accepted = false;
    for (struct spare_link link; dialer_claim(self->dialer, self->source, &link, error);) {
        if (!accepted)
            log_info("source %s: connected to %s:%u", self->source, self->dialer->host, self->dialer->port);
        accepted = true;
        reap_workers(self, pthread_tryjoin_np);
        if (!dialer_await_feed(self->dialer, &link, error) || !start_worker(self, &link, error))
            break;
    }
    reap_workers(self, pthread_tryjoin_np);
    return accepted;
}

static void *keep(void *argument)
{
    struct keeper *self = argument;
    struct error error = {0};
    uint64_t last_told = 0;
    for (int64_t delay_ns = 0; error.kind != ERROR_FATAL && dialer_pause(self->dialer, delay_ns);) {
        bool accepted = offer_links(self, &error);
        uint64_t news = bytes_hash(error.text, strlen(error.text), 0);
        if ((accepted || news != last_told) && dialer_pause(self->dialer, 0))
            log_warning("source %s: %s", self->source, error.text);
        last_told = news;
        delay_ns = CLAMPED(accepted ? 0 : 2 * delay_ns, RETRY_DELAY_MIN_NS, RETRY_DELAY_MAX_NS);
        /* The sources of a restarted appliance should not all call in one instant. */
        delay_ns -= (int64_t)(random_id() % (uint64_t)(delay_ns / 4));
    }
    VECTOR_EACH (worker, self->workers)
        hang_up(*worker);
    reap_workers(self, pthread_join);
    VECTOR_FREE(self->workers);
    if (error.kind == ERROR_FATAL)
        eventfd_write(self->given_up, 1);
    return NULL;
}

bool keeper_start(struct keeper *self, struct error *error)
{
    return start_thread(&self->thread, keep, self, error);
}

bool keeper_join(struct keeper *self, int64_t deadline_wall)
{
    struct timespec until = {deadline_wall / SECOND, deadline_wall % SECOND};
    return pthread_timedjoin_np(self->thread, NULL, &until) == 0;
}
