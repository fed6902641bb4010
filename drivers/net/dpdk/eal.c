#include "drivers/net/dpdk/eal.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_launch.h>
#include <rte_log.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "drivers/host/pci_device.h"
#include "drivers/host/resources.h"
#include "drivers/system/log.h"
#include "frontier/base/bytes.h"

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

const char *eal_plugin_folder(void)
{
    return RTE_EAL_PMD_PATH;
}

static int node_of_device(const char *name)
{
    if (name == NULL || eal_device_is_virtual(name))
        return -1;
    struct pci_device device;
    pci_device_read(&device, "", name);
    int node = device.node;
    pci_device_free(&device);
    return node;
}

static bool has_free_hugepages(int node)
{
    struct hugepages pages = host_hugepages("", node);
    free(pages.count_path);
    return pages.free_bytes > 0;
}

/* DPDK and its drivers allocate on lcore 0's NUMA node, and abort if that has no hugepages. So it starts on
 * a node that has some, and on the device's if it can. Returns -1 if there is no such CPU. */
static int choose_first_cpu(const struct eal_settings *settings)
{
    int current = GREATER(sched_getcpu(), 0);
    if (!settings->hugepages || host_numa_nodes("") == 1)
        return current;
    cpu_set_t usable = allowed_cpus();
    if (settings->cpus != NULL)
        CPU_OR(&usable, &usable, settings->cpus);
    int near = node_of_device(settings->device);
    int best = -1;
    for (int step = 0; step < CPU_SETSIZE; step++) {
        int cpu = (current + step) % CPU_SETSIZE;
        if (!CPU_ISSET(cpu, &usable))
            continue;
        int node = host_node_of_cpu("", cpu);
        if ((best >= 0 && node != near) || !has_free_hugepages(node))
            continue;
        if (node == near)
            return cpu;
        best = cpu;
    }
    return best;
}

/* Lcore 0 is the calling thread. Counting from its CPU spreads several processes over a machine. */
static void map_lcores(int cpu, unsigned cores, const cpu_set_t *chosen, struct buffer *map)
{
    cpu_set_t allowed = allowed_cpus();
    spare_cpus = allowed;
    buffer_printf(map, "0@%d", cpu);
    if (chosen != NULL)
        cpu = -1;
    for (unsigned core = 0; core < cores; core++) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, chosen != NULL ? chosen : &allowed));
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

bool eal_device_is_virtual(const char *device)
{
    return memchr(device, ':', strcspn(device, ",")) == NULL;
}

static ssize_t log_line(void *cookie, const char *text, size_t length)
{
    (void)cookie;
    log_warning("DPDK: %.*s", (int)length, text);
    return (ssize_t)length;
}

static void pass_log_on(void)
{
    rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = log_line}));
}

static int init(const struct eal_settings *settings, char *lcores)
{
    bool is_pci = settings->device != NULL && !eal_device_is_virtual(settings->device);
    char megabytes[32];
    snprintf(megabytes, sizeof megabytes, "%zu", settings->memory_bytes / MIB);
    char *arguments[16] = {"tidemark", "--no-telemetry", "--log-level=*:error", "--lcores", lcores};
    int count = 5;
    if (!is_pci)
        arguments[count++] = "--no-pci";
    if (settings->device != NULL) {
        arguments[count++] = is_pci ? "--allow" : "--vdev";
        arguments[count++] = (char *)settings->device;
    }
    if (settings->hugepages) {
        /* Pages are then taken as pools need them, from the node that a pool asks for. */
        arguments[count++] = "--in-memory";
    } else {
        char *plain[] = {"--no-huge", "--no-shconf", "--iova-mode=va", "-m", megabytes};
        for (size_t index = 0; index < COUNT_OF(plain); index++)
            arguments[count++] = plain[index];
    }
    pass_log_on();
    return init_in_scratch_folder(count, arguments);
}

/* DPDK aborts if it runs out of descriptors while it starts. */
static bool has_descriptors(unsigned count)
{
    int descriptor = eventfd(0, EFD_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool enough = count == 1 || has_descriptors(count - 1);
    close(descriptor);
    return enough;
}

bool eal_start(unsigned cores, struct eal_settings settings, struct error *error)
{
    if (!has_descriptors(12 + 4 * cores))
        return error_set(error, ERROR_FATAL,
                         "too few file descriptors are left to start DPDK; raise `ulimit -n`");
    cpu_set_t allowed = allowed_cpus();
    for (int cpu = 0; settings.cpus != NULL && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, settings.cpus) && cpu >= sysconf(_SC_NPROCESSORS_CONF))
            return error_set(error, ERROR_FATAL, "this machine has no CPU %d; change `cpus`", cpu);
    int first_cpu = choose_first_cpu(&settings);
    if (first_cpu < 0)
        return error_set(error, ERROR_FATAL,
                         "no CPU that this process may use is on a NUMA node with free hugepages; run "
                         "`tidemark setup`, and choose `cpus` on the NIC's node");
    struct buffer lcores = {0};
    map_lcores(first_cpu, cores, settings.cpus, &lcores);
    int result = init(&settings, buffer_text(&lcores));
    buffer_free(&lcores);
    /* DPDK pinned this thread; it and the threads that it starts are better left to the scheduler. */
    sched_setaffinity(0, sizeof allowed, settings.cpus != NULL ? &spare_cpus : &allowed);
    return result >= 0 ||
           error_set(error, ERROR_FATAL,
                     "DPDK did not start: %s; it needs %zu MiB of %s and a writable TMPDIR%s",
                     rte_strerror(rte_errno), settings.memory_bytes / MIB,
                     settings.hugepages ? "hugepages" : "memory",
                     settings.device != NULL ? ", and a device that exists and that this user may open" : "");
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
