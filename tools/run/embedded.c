#include "tools/run/embedded.h"

#include <pthread.h>

#include "dataplane/relay/relay.h"
#include "drivers/net/dpdk/quick_start.h"
#include "drivers/net/dpdk/ring_port.h"
#include "drivers/system/clock.h"
#include "tools/serve/core_threads.h"

#define RELAY_PATIENCE_NS SECOND

struct relay_thread {
    struct relay *relay;
    struct link *link;
    struct doorbell *bell;
    pthread_t thread;
};

struct embedded {
    struct core_threads threads;
    struct ring_port *port;
    struct link_watch *links;
    VECTOR(struct doorbell *) bells; /* the relays' */
    struct relay_thread *relays;
    size_t relays_started;
};

static void *run_relay(void *argument)
{
    struct relay_thread *self = argument;
    pthread_setname_np(pthread_self(), "relay");
    relay_run(self->relay, self->bell);
    relay_destroy(self->relay);
    link_destroy(self->link);
    return NULL;
}

static bool start_relay(struct embedded *self, struct source_task *task, const struct source_flags *sources,
                        struct error *error)
{
    size_t index = self->relays_started;
    struct channel *ends[2];
    if (!channel_pair(ends, error))
        return false;
    task_attach(task, link_join(link_create(ends[0], LINK_VERSION), self->links), clock_steady_ns());
    struct relay_thread *relay = &self->relays[index];
    relay->link = link_create(ends[1], LINK_VERSION);
    relay->bell = self->bells.items[index];
    relay->relay = relay_create(sources->drivers.items[index], sources->urls.items[index], relay->link,
                                ring_port_relay_queue(self->port, (unsigned)index));
    relay_set_privacy(relay->relay, (struct relay_privacy){.hash_key = buffer_slice(&sources->hash_key)});
    int failure = pthread_create(&relay->thread, NULL, run_relay, relay);
    if (failure == 0) {
        self->relays_started++;
        return true;
    }
    relay_destroy(relay->relay);
    link_destroy(relay->link);
    return error_set(error, ERROR_FATAL, "cannot start a relay's thread: %s; raise `ulimit -u`",
                     strerror(failure));
}

struct embedded *embedded_start(struct cores *cores, struct mailbox *reports, struct link_watch *links,
                                struct feed *feed, const struct source_flags *sources, struct error *error)
{
    unsigned relays = (unsigned)feed->tasks.count;
    struct embedded *self = NEW(struct embedded);
    self->links = links;
    self->relays = memory_zeroed(relays, sizeof *self->relays);
    cores->window = cores_window_for((size_t)cores->count * relays);
    while (self->bells.count < relays)
        if ((*VECTOR_PUSH(self->bells) = doorbell_create(error)) == NULL)
            return self;
    struct eal_settings settings = {.memory_bytes = ring_port_memory(cores->count, relays)};
    quick_start_set(true);
    bool has_started = core_threads_open(&self->threads, cores, settings, error);
    quick_start_set(false);
    if (has_started)
        self->port = ring_port_create(cores->count, self->threads.bells, relays, self->bells.items, error);
    if (self->port == NULL)
        return self;
    for (uint32_t core = 0; core < cores->count; core++)
        core_threads_launch(&self->threads, core, ring_port_core_queue(self->port, core),
                            ring_port_core_endpoint(self->port, core), reports, relays);
    for (unsigned index = 0; index < relays; index++)
        if (!start_relay(self, &feed->tasks.items[index], sources, error))
            break;
    return self;
}

bool embedded_stop(struct embedded *self)
{
    int64_t deadline = clock_wall_ns() + RELAY_PATIENCE_NS;
    struct timespec until = {deadline / SECOND, deadline % SECOND};
    for (size_t index = 0; index < self->relays_started; index++)
        if (pthread_timedjoin_np(self->relays[index].thread, NULL, &until) != 0)
            return false;
    core_threads_join(&self->threads);
    ring_port_destroy(self->port);
    core_threads_close(&self->threads);
    VECTOR_EACH (bell, self->bells)
        doorbell_destroy(*bell);
    VECTOR_FREE(self->bells);
    free(self->relays);
    free(self);
    return true;
}
