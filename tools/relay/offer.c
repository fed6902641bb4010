#include "tools/relay/offer.h"

#include <sys/socket.h>

#include "drivers/net/port/udp_queue.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

#define DISPLACEMENT_PATIENCE_NS SECOND
#define DISPLACEMENT_POLL_NS (2 * MILLISECOND)

/* Its link lasts for as long as the offer lists it, so any thread may shut that down under the lock. */
struct worker {
    struct offer *offer;
    struct link *link;
    struct port_queue *queue;
    struct doorbell *bell;
    pthread_t thread;
    /* Under the lock. The epoch is 0 unless it serves a feed that can move. */
    uint64_t feed_id;
    uint64_t epoch;
    bool is_displaced;
};

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument, struct error *error)
{
    int failure = pthread_create(thread, NULL, function, argument);
    return failure == 0 ||
           error_set(error, ERROR_FATAL, "cannot start a thread: %s; raise `ulimit -u`", strerror(failure));
}

bool thread_join(pthread_t thread, int64_t deadline_wall)
{
    struct timespec until = {deadline_wall / SECOND, deadline_wall % SECOND};
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

struct offer *offer_create(const char *source, const char *url, const struct source_driver *driver,
                           struct relay_privacy privacy)
{
    struct offer *self = NEW(struct offer);
    *self = (struct offer){.source = source,
                           .url = url,
                           .driver = driver,
                           .privacy = privacy,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void offer_destroy(struct offer *self)
{
    VECTOR_FREE(self->workers);
    free(self);
}

static void hang_up(const struct worker *worker)
{
    shutdown(worker->link->channel->descriptor, SHUT_RDWR);
}

static bool is_rival(const struct worker *self, const struct worker *other)
{
    return other != self && other->epoch != 0 && other->feed_id == self->feed_id;
}

static bool has_rival(const struct worker *self)
{
    bool has_any = false;
    pthread_mutex_lock(&self->offer->lock);
    VECTOR_EACH (other, self->offer->workers)
        has_any |= is_rival(self, *other);
    pthread_mutex_unlock(&self->offer->lock);
    return has_any;
}

static bool admit(void *context, uint64_t feed_id, uint64_t epoch)
{
    struct worker *self = context;
    struct offer *offer = self->offer;
    pthread_mutex_lock(&offer->lock);
    self->feed_id = feed_id;
    bool is_latest = !self->is_displaced;
    VECTOR_EACH (other, offer->workers)
        is_latest &= !is_rival(self, *other) || (*other)->epoch <= epoch;
    self->epoch = is_latest ? epoch : 0;
    VECTOR_EACH (other, offer->workers)
        if (is_latest && is_rival(self, *other)) {
            (*other)->is_displaced = true;
            hang_up(*other);
        }
    pthread_mutex_unlock(&offer->lock);
    int64_t deadline_ns = clock_steady_ns() + DISPLACEMENT_PATIENCE_NS;
    while (is_latest && has_rival(self) && clock_steady_ns() < deadline_ns)
        clock_sleep_ns(DISPLACEMENT_POLL_NS);
    return is_latest;
}

static void *work(void *argument)
{
    struct worker *self = argument;
    struct offer *offer = self->offer;
    pthread_setname_np(pthread_self(), "relay");
    struct relay *relay = relay_create(offer->driver, offer->url, self->link, self->queue);
    relay_set_privacy(relay, offer->privacy);
    relay_set_gate(relay, (struct relay_gate){admit, self});
    relay_run(relay, self->bell);
    relay_destroy(relay);
    hang_up(self);
    pthread_mutex_lock(&offer->lock);
    self->epoch = 0;
    pthread_mutex_unlock(&offer->lock);
    return NULL;
}

static void worker_free(struct worker *worker)
{
    link_destroy(worker->link);
    udp_queue_close(worker->queue);
    doorbell_destroy(worker->bell);
    free(worker);
}

bool offer_serve(struct offer *self, const struct spare_link *taken, struct error *error)
{
    struct udp_settings settings = {.payload_max = udp_route_payload_max(&taken->data, taken->datagram_max),
                                    .stand_in = taken->data.address};
    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){.offer = self, .link = link_create(taken->channel, taken->version)};
    pthread_mutex_lock(&self->lock);
    bool is_started = (worker->queue = udp_queue_open(settings, error)) != NULL &&
                      (worker->bell = doorbell_create(error)) != NULL &&
                      thread_start(&worker->thread, work, worker, error);
    if (is_started)
        *VECTOR_PUSH(self->workers) = worker;
    pthread_mutex_unlock(&self->lock);
    if (is_started) {
        log_info("source %s: serving a feed", self->source);
        return true;
    }
    worker_free(worker);
    error->kind = ERROR_TRANSIENT;
    return false;
}

void offer_reap(struct offer *self)
{
    pthread_mutex_lock(&self->lock);
    for (size_t index = self->workers.count; index-- > 0;)
        if (pthread_tryjoin_np(self->workers.items[index]->thread, NULL) == 0) {
            worker_free(self->workers.items[index]);
            VECTOR_REMOVE(self->workers, index);
        }
    pthread_mutex_unlock(&self->lock);
}

void offer_hang_up(struct offer *self)
{
    VECTOR_EACH (worker, self->workers)
        hang_up(*worker);
}

bool offer_join(struct offer *self, int64_t deadline_wall)
{
    VECTOR_EACH (worker, self->workers)
        if (!thread_join((*worker)->thread, deadline_wall))
            return false;
    VECTOR_EACH (worker, self->workers)
        worker_free(*worker);
    self->workers.count = 0;
    return true;
}
