#include "tools/serve/core_threads.h"

#include <sys/resource.h>

#include "drivers/system/clock.h"

#define DESCRIPTORS_PER_CORE_MAX 65536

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

/* Staged files get two thirds of what is left once each source has its bell, link and connections. */
static unsigned descriptors_per_core(unsigned cores, size_t sources)
{
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t taken = 24 + 6 * (size_t)cores + 8 * sources;
    return (unsigned)LESSER((limit.rlim_cur - LESSER(limit.rlim_cur, taken)) * 2 / 3 / cores,
                            DESCRIPTORS_PER_CORE_MAX);
}

bool core_threads_open(struct core_threads *self, struct cores *cores, struct eal_settings settings,
                       struct error *error)
{
    *self = (struct core_threads){.cores = cores};
    for (uint32_t core = 0; core < cores->count; core++)
        if ((self->bells[core] = doorbell_create(error)) == NULL)
            return false;
    self->eal_started = eal_start(cores->count, settings, error);
    return self->eal_started;
}

void core_threads_launch(struct core_threads *self, uint32_t core, struct port_queue *queue,
                         struct endpoint endpoint, struct mailbox *reports, size_t sources)
{
    struct core_handle *handle = memory_aligned(_Alignof(struct core_handle), sizeof *handle);
    *handle = (struct core_handle){
        .commands.bell = self->bells[core], .endpoint = endpoint, .heartbeat_ns = clock_steady_ns()};
    self->cores->handles[core] = handle;
    self->parts[core] = (struct aggregator_parts){
        .core = core,
        .handle = handle,
        .control = reports,
        .queue = queue,
        .descriptors_max = descriptors_per_core(self->cores->count, sources),
    };
    eal_launch(core, run_aggregator, &self->parts[core]);
}

void core_threads_join(struct core_threads *self)
{
    for (uint32_t core = 0; core < CORES_MAX; core++)
        if (self->parts[core].handle != NULL)
            core_stop(self->parts[core].handle);
    if (self->eal_started)
        eal_join();
}

void core_threads_close(struct core_threads *self)
{
    if (self->eal_started)
        eal_stop();
    for (uint32_t core = 0; core < CORES_MAX; core++) {
        free(self->parts[core].handle);
        doorbell_destroy(self->bells[core]);
    }
}
