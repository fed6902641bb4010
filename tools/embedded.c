#include "tools/embedded.h"

#include <pthread.h>
#include <sys/resource.h>

#include "dataplane/relay/relay.h"
#include "drivers/dpdk/eal.h"
#include "drivers/dpdk/ring_port.h"
#include "drivers/system/clock.h"

#define RELAY_PATIENCE_NS SECOND
#define DESCRIPTORS_PER_CORE_MAX 256

struct relay_thread {
    struct relay *relay;
    struct link *link;
    struct doorbell *bell;
    pthread_t thread;
};

struct embedded {
    struct cores *cores;
    bool eal_started;
    struct ring_port *port;
    struct aggregator_parts aggregators[CORES_MAX];
    VECTOR(struct doorbell *) bells; /* the cores', then the relays' */
    struct relay_thread *relays;
    size_t relays_started;
};

static int run_aggregator(void *argument)
{
    struct aggregator_parts parts = *(struct aggregator_parts *)argument;
    parts.disk = disk_open(eal_spare_cpus());
    struct aggregator *aggregator = aggregator_create(parts);
    aggregator_run(aggregator);
    aggregator_destroy(aggregator);
    parts.disk->destroy(parts.disk);
    return 0;
}

static void *run_relay(void *argument)
{
    struct relay_thread *self = argument;
    pthread_setname_np(pthread_self(), "relay");
    relay_run(self->relay, self->bell);
    relay_destroy(self->relay);
    link_destroy(self->link);
    return NULL;
}

/* Staged files get half of what is left once each source has its bell, link and connections. */
static unsigned descriptors_per_core(unsigned cores, size_t sources)
{
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t taken = 24 + 6 * (size_t)cores + 8 * sources;
    return (unsigned)LESSER((limit.rlim_cur - LESSER(limit.rlim_cur, taken)) / 2 / cores,
                            DESCRIPTORS_PER_CORE_MAX);
}

static void start_aggregators(struct embedded *self, struct mailbox *reports, size_t sources)
{
    struct cores *cores = self->cores;
    for (uint32_t core = 0; core < cores->count; core++) {
        struct core_handle *handle = memory_aligned(_Alignof(struct core_handle), sizeof *handle);
        *handle = (struct core_handle){.commands.bell = self->bells.items[core],
                                       .endpoint = ring_port_core_endpoint(self->port, core)};
        cores->handles[core] = handle;
        self->aggregators[core] = (struct aggregator_parts){
            .core = core,
            .handle = handle,
            .control = reports,
            .queue = ring_port_core_queue(self->port, core),
            .descriptors_max = descriptors_per_core(cores->count, sources),
        };
        eal_launch(core, run_aggregator, &self->aggregators[core]);
    }
}

static bool start_relay(struct embedded *self, struct shard *shard, const struct source_flags *sources,
                        struct error *error)
{
    size_t index = self->relays_started;
    struct channel *ends[2];
    if (!channel_pair(ends, error))
        return false;
    shard_attach(shard, link_create(ends[0]), clock_steady_ns());
    struct relay_thread *relay = &self->relays[index];
    relay->link = link_create(ends[1]);
    relay->bell = self->bells.items[self->cores->count + index];
    relay->relay = relay_create(sources->drivers.items[index], sources->urls.items[index], relay->link,
                                ring_port_relay_queue(self->port, (unsigned)index));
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

struct embedded *embedded_start(struct cores *cores, struct mailbox *reports, struct feed *feed,
                                const struct source_flags *sources, struct error *error)
{
    unsigned relays = (unsigned)feed->shard_count;
    struct embedded *self = NEW(struct embedded);
    self->cores = cores;
    self->relays = memory_zeroed(relays, sizeof *self->relays);
    cores->window = cores_window_for((size_t)cores->count * relays);
    while (self->bells.count < cores->count + relays)
        if ((*VECTOR_PUSH(self->bells) = doorbell_create(error)) == NULL)
            return self;
    self->eal_started = eal_start(cores->count, ring_port_memory(cores->count, relays), error);
    if (self->eal_started)
        self->port = ring_port_create(cores->count, self->bells.items, relays,
                                      self->bells.items + cores->count, error);
    if (self->port == NULL)
        return self;
    start_aggregators(self, reports, relays);
    for (unsigned index = 0; index < relays; index++)
        if (!start_relay(self, &feed->shards[index], sources, error))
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
    if (self->port != NULL) {
        for (uint32_t core = 0; core < self->cores->count; core++)
            core_stop(self->cores->handles[core]);
        eal_join();
        for (uint32_t core = 0; core < self->cores->count; core++)
            free(self->cores->handles[core]);
    }
    ring_port_destroy(self->port);
    if (self->eal_started)
        eal_stop();
    VECTOR_EACH (bell, self->bells)
        doorbell_destroy(*bell);
    VECTOR_FREE(self->bells);
    free(self->relays);
    free(self);
    return true;
}
