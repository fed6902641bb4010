#include "drivers/dpdk/eal.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_launch.h>
#include <rte_log.h>
#include <stdio.h>
#include <unistd.h>

#include "frontier/bytes.h"

static cpu_set_t spare_cpus;

static cpu_set_t allowed_cpus(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    return cpus;
}

unsigned available_cpus(void)
{
    cpu_set_t cpus = allowed_cpus();
    return (unsigned)GREATER(CPU_COUNT(&cpus), 1);
}

const cpu_set_t *eal_spare_cpus(void)
{
    return &spare_cpus;
}

/* Lcore 0 is the calling thread. Counting from the current CPU spreads several processes over a machine. */
static void map_lcores(unsigned cores, struct buffer *map)
{
    cpu_set_t allowed = allowed_cpus();
    spare_cpus = allowed;
    int cpu = GREATER(sched_getcpu(), 0);
    buffer_printf(map, "0@%d", cpu);
    for (unsigned core = 0; core < cores; core++) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        CPU_CLR(cpu, &spare_cpus);
        buffer_printf(map, ",%u@%d", core + 1, cpu);
    }
    if (CPU_COUNT(&spare_cpus) == 0)
        spare_cpus = allowed;
}

/* DPDK insists on a runtime folder, even when told to share nothing. It stays empty, and goes at once. */
static int init_in_scratch_folder(int count, char **arguments)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = text_format("%s/tidemark-XXXXXX", temporary != NULL ? temporary : "/tmp");
    bool made = mkdtemp(folder) != NULL;
    if (made)
        setenv("RUNTIME_DIRECTORY", folder, 1);
    int result = rte_eal_init(count, arguments);
    if (made) {
        char *inner = text_format("%s/dpdk", folder);
        rmdir(rte_eal_get_runtime_dir());
        rmdir(inner);
        rmdir(folder);
        free(inner);
    }
    free(folder);
    return result;
}

bool eal_start(unsigned cores, size_t memory_bytes, struct error *error)
{
    cpu_set_t allowed = allowed_cpus();
    struct buffer lcores = {0};
    map_lcores(cores, &lcores);
    char megabytes[32];
    snprintf(megabytes, sizeof megabytes, "%zu", memory_bytes / MIB);
    char *arguments[] = {
        "tidemark",       "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry",    "--log-level=*:error",
        "--iova-mode=va", "-m",       megabytes,   "--lcores",    buffer_text(&lcores)};
    rte_openlog_stream(stderr);
    int result = init_in_scratch_folder(COUNT_OF(arguments), arguments);
    buffer_free(&lcores);
    /* DPDK pinned this thread; it and the threads that it starts are better left to the scheduler. */
    sched_setaffinity(0, sizeof allowed, &allowed);
    return result >= 0 || error_set(error, ERROR_FATAL,
                                    "DPDK did not start: %s; it needs %s MiB of memory and a writable TMPDIR",
                                    rte_strerror(rte_errno), megabytes);
}

void eal_launch(unsigned core, int (*function)(void *), void *argument)
{
    INVARIANT(rte_eal_remote_launch(function, argument, core + 1) == 0);
}

void eal_join(void)
{
    rte_eal_mp_wait_lcore();
}

void eal_stop(void)
{
    rte_eal_cleanup();
}
