#include "tools/host/host_checks.h"

#include <errno.h>
#include <inttypes.h>

#include "dataplane/staging/blocks.h"
#include "drivers/host/system_files.h"
#include "tools/serve/config_values.h"

#define RUN_SETUP "run `tidemark setup` as root, with the same configuration"

/* Adds a failure, if there is one. */
static bool passes(bool (*check)(const struct needs *, struct error *), const struct needs *needs,
                   const char *topic, struct findings *findings)
{
    struct error error = {0};
    if (!check(needs, &error))
        findings_add(findings, VERDICT_FAILURE, topic, "%s", error.text);
    return error.kind == ERROR_NONE;
}

static void check_iommu(const struct needs *needs, struct findings *findings)
{
    if (passes(needs_check_iommu, needs, "IOMMU", findings))
        findings_add(findings, VERDICT_OK, "IOMMU", "%s%s", host_has_iommu(needs->root) ? "on" : "off",
                     needs_vfio(needs) ? "" : ", and this port needs none");
}

static void check_hugepages(const struct needs *needs, struct findings *findings)
{
    if (!passes(needs_check_hugepages, needs, "hugepages", findings))
        return;
    char node[32] = "";
    if (needs->node >= 0)
        snprintf(node, sizeof node, " on NUMA node %d", needs->node);
    bool is_short = needs->missing_hugepages > 0;
    findings_add(findings, is_short ? VERDICT_FAILURE : VERDICT_OK, "hugepages",
                 "%" PRIu64 " MiB reserved%s, %" PRIu64 " MiB free, %zu MiB needed%s",
                 needs->hugepages.reserved_bytes / MIB, node, needs->hugepages.free_bytes / MIB,
                 needs->config.hugepages ? (needs->config.dpdk_memory + MIB - 1) / MIB : 0,
                 is_short ? "; " RUN_SETUP : "");
}

/* The value of a device's argument, such as ",iface="; NULL if it has none. */
static char *device_argument(const char *device, const char *label)
{
    const char *found = strstr(device, label);
    const char *value = found != NULL ? found + strlen(label) : NULL;
    return value != NULL ? text_format("%.*s", (int)strcspn(value, ","), value) : NULL;
}

static bool check_af_packet(const struct needs *needs, struct error *error)
{
    const char *device = needs->config.device;
    if (device == NULL || strncmp(device, "net_af_packet", strlen("net_af_packet")) != 0)
        return true;
    char *interface = device_argument(device, ",iface=");
    char *queues = device_argument(device, ",qpairs=");
    if (interface == NULL || *interface == '\0' || !system_has(needs->root, "/sys/class/net/%s", interface))
        error_set(error, ERROR_FATAL,
                  "device %s names no interface of this host; give iface=NAME, as `ip link` shows it",
                  device);
    else if ((queues != NULL ? strtoull(queues, NULL, 10) : 1) != needs->config.cores)
        error_set(error, ERROR_FATAL,
                  "device %s needs one queue for each core; give it qpairs=%u, or change `cores`", device,
                  (unsigned)needs->config.cores);
    free(queues);
    free(interface);
    return error->kind == ERROR_NONE;
}

static void check_nic(const struct needs *needs, struct findings *findings)
{
    const struct pci_device *device = &needs->device;
    if (!passes(needs_check_device, needs, "NIC", findings) ||
        !passes(check_af_packet, needs, "NIC", findings))
        return;
    if (!needs->has_device) {
        char *nics = pci_describe_nics(needs->root);
        findings_add(findings, VERDICT_OK, "NIC", "this port takes no PCI device, of: %s", nics);
        free(nics);
    } else if (needs_verbs(needs)) {
        findings_add(findings, VERDICT_FAILURE, "NIC", "%s has no device in /dev/infiniband; " RUN_SETUP,
                     device->address);
    } else if (needs_verbs_access(needs)) {
        findings_add(findings, VERDICT_FAILURE, "NIC",
                     "the service's sandbox keeps it from opening %s; " RUN_SETUP, device->address);
    } else if (!needs_vfio(needs) || strcmp(device->driver, VFIO_DRIVER) == 0) {
        findings_add(findings, VERDICT_OK, "NIC", "%s is bound to %s", device->address, device->driver);
    } else {
        findings_add(findings, VERDICT_FAILURE, "NIC",
                     "%s is bound to %s, not to " VFIO_DRIVER "; " RUN_SETUP, device->address,
                     *device->driver != '\0' ? device->driver : "no driver");
    }
}

static void check_numa(const struct needs *needs, struct findings *findings)
{
    if (needs->node < 0) {
        unsigned nodes = host_numa_nodes(needs->root);
        findings_add(findings, VERDICT_OK, "NUMA", "%u node%s", nodes,
                     nodes == 1 ? "" : "s, and the port is tied to none");
        return;
    }
    cpu_set_t far = cpus_outside(&needs->config.cpus, needs->device.near_cpus);
    if (CPU_COUNT(&needs->config.cpus) > 0 && CPU_COUNT(&far) == 0)
        findings_add(findings, VERDICT_OK, "NUMA", "the cores are on node %d, with the NIC", needs->node);
    else
        findings_add(findings, VERDICT_WARNING, "NUMA",
                     "the NIC is on node %d, and not every core is held there; choose `cpus` from %s",
                     needs->node, needs->device.near_cpus);
}

static void check_cpus(const struct needs *needs, struct findings *findings)
{
    if (!passes(needs_check_cpus, needs, "CPUs", findings))
        return;
    char *cpus = cpus_format(&needs->config.cpus);
    char *shared = cpus_format(&needs->shared_cpus);
    if (*cpus == '\0' && !needs->has_device)
        findings_add(findings, VERDICT_OK, "CPUs", "`cpus` is not set, so none is isolated");
    else if (*cpus == '\0')
        findings_add(findings, VERDICT_WARNING, "CPUs",
                     "the cores share their CPUs with other processes; set `cpus`, and " RUN_SETUP);
    else if (CPU_COUNT(&needs->other_cpus) == 0)
        findings_add(findings, VERDICT_WARNING, "CPUs",
                     "`cpus` leaves none for the control core and the system; name fewer");
    else if (*shared != '\0')
        findings_add(findings, VERDICT_WARNING, "CPUs", "other processes run on %s; " RUN_SETUP, shared);
    else
        findings_add(findings, VERDICT_OK, "CPUs", "%s isolated", cpus);
    free(shared);
    free(cpus);
}

static void check_locked_memory(const struct needs *needs, struct findings *findings)
{
    uint64_t limit = host_lockable_bytes(needs->root);
    uint64_t packets = needs->has_device ? needs->config.dpdk_memory : 0;
    uint64_t wanted_mib = (packets + needs->config.cores * POOLED_BLOCKS * BLOCK_CAPACITY + MIB - 1) / MIB;
    if (limit == UINT64_MAX)
        findings_add(findings, VERDICT_OK, "locked memory", "no limit");
    else if (limit >= wanted_mib * MIB)
        findings_add(findings, VERDICT_OK, "locked memory", "%" PRIu64 " MiB allowed, %" PRIu64 " MiB needed",
                     limit / MIB, wanted_mib);
    else
        findings_add(findings, limit < packets ? VERDICT_FAILURE : VERDICT_WARNING, "locked memory",
                     "this user may lock %" PRIu64 " MiB, too little for %s; raise `ulimit -l`, or a unit's "
                     "LimitMEMLOCK, to %" PRIu64 " MiB",
                     limit / MIB, limit < packets ? "the NIC's buffers" : "the fastest writes", wanted_mib);
}

static void check_io_uring(struct findings *findings)
{
    int failure = host_try_io_uring();
    if (failure == 0)
        findings_add(findings, VERDICT_OK, "io_uring", "available");
    else
        findings_add(findings, VERDICT_WARNING, "io_uring",
                     "not available (%s), so writes block; allow it in the seccomp profile and "
                     "kernel.io_uring_disabled",
                     strerror(failure));
}

void check_sink_folder(const char *folder, struct findings *findings)
{
    bool is_in_memory = false;
    int failure = host_try_direct_io(folder, &is_in_memory);
    if (failure != 0 && failure != EINVAL && failure != EOPNOTSUPP)
        findings_add(findings, VERDICT_FAILURE, "O_DIRECT",
                     "cannot write in %s: %s; choose another folder, or run as the user that owns it", folder,
                     strerror(failure));
    else if (is_in_memory)
        findings_add(findings, VERDICT_WARNING, "O_DIRECT",
                     "%s is held in memory, and a restart loses it; choose a folder on a disk", folder);
    else if (failure != 0)
        findings_add(findings, VERDICT_WARNING, "O_DIRECT",
                     "%s %s, and without it writes go through the page cache; choose a folder on ext4 or XFS",
                     folder,
                     failure == EINVAL ? "does not have it" : "cannot be tried without making a file");
    else
        findings_add(findings, VERDICT_OK, "O_DIRECT", "works in %s", folder);
}

void check_host(const struct needs *needs, struct findings *findings)
{
    check_iommu(needs, findings);
    check_hugepages(needs, findings);
    check_nic(needs, findings);
    check_numa(needs, findings);
    check_cpus(needs, findings);
    check_locked_memory(needs, findings);
    check_io_uring(findings);
}
