#include "drivers/host/resources.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <liburing.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "drivers/host/system_files.h"

struct hugepages host_hugepages(const char *root, int node)
{
    char *folder = node >= 0 ? text_format("/sys/devices/system/node/node%d/hugepages", node)
                             : text_copy("/sys/kernel/mm/hugepages");
    struct hugepages pages = {
        .count_path = text_format("%s/hugepages-%zukB/nr_hugepages", folder, HUGEPAGE_SIZE / KIB)};
    pages.count = system_number(root, -1, "%s", pages.count_path);
    struct text_list sizes = {0};
    system_names(root, &sizes, "%s/hugepages-*kB", folder);
    VECTOR_EACH (name, sizes) {
        uint64_t size = strtoull(*name + strlen("hugepages-"), NULL, 10) * KIB;
        pages.reserved_bytes += size * (uint64_t)system_number(root, 0, "%s/%s/nr_hugepages", folder, *name);
        pages.free_bytes += size * (uint64_t)system_number(root, 0, "%s/%s/free_hugepages", folder, *name);
    }
    text_list_free(&sizes);
    free(folder);
    return pages;
}

static unsigned count_of(const char *root, const char *pattern)
{
    struct text_list names = {0};
    system_names(root, &names, "%s", pattern);
    unsigned count = (unsigned)names.count;
    text_list_free(&names);
    return count;
}

bool host_has_iommu(const char *root)
{
    return count_of(root, "/sys/kernel/iommu_groups/*") > 0;
}

unsigned host_numa_nodes(const char *root)
{
    unsigned nodes = count_of(root, "/sys/devices/system/node/node[0-9]*");
    return GREATER(nodes, 1);
}

int host_node_of_cpu(const char *root, int cpu)
{
    struct text_list names = {0};
    system_names(root, &names, "/sys/devices/system/cpu/cpu%d/node[0-9]*", cpu);
    int node = names.count > 0 ? (int)strtol(names.items[0] + strlen("node"), NULL, 10) : -1;
    text_list_free(&names);
    return node;
}

bool host_has_service(const char *root)
{
    return system_has(root, "/run/systemd/system") &&
           (system_has(root, "/lib/systemd/system/tidemark.service") ||
            system_has(root, "/usr/local/lib/systemd/system/tidemark.service"));
}

uint64_t host_lockable_bytes(const char *root)
{
    char *capabilities = system_field(root, "/proc/self/status", "CapEff:");
    char *limit = system_field(root, "/proc/self/limits", "Max locked memory");
    bool is_unlimited = (strtoull(capabilities, NULL, 16) >> CAP_IPC_LOCK & 1) != 0 ||
                        strncmp(limit, "unlimited", strlen("unlimited")) == 0;
    uint64_t bytes = is_unlimited ? UINT64_MAX : strtoull(limit, NULL, 10);
    free(capabilities);
    free(limit);
    return bytes;
}

char *host_online_cpus(const char *root)
{
    return system_text(root, "/sys/devices/system/cpu/online");
}

char *host_shared_cpus(const char *root)
{
    return system_field(root, "/proc/1/status", "Cpus_allowed_list:");
}

char *host_isolated_cpus(const char *root)
{
    return system_text(root, "/sys/devices/system/cpu/isolated");
}

int host_try_io_uring(void)
{
    struct io_uring ring;
    int result = io_uring_queue_init(1, &ring, 0);
    if (result == 0)
        io_uring_queue_exit(&ring);
    return -result;
}

int host_try_direct_io(const char *folder, bool *is_in_memory)
{
    char *copy = text_copy(folder);
    char *nearest = copy;
    struct statfs system = {0};
    while (statfs(nearest, &system) != 0 && errno == ENOENT && strcmp(nearest, ".") != 0)
        nearest = dirname(nearest);
    *is_in_memory = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
    int descriptor = open(nearest, O_TMPFILE | O_EXCL | O_WRONLY | O_DIRECT | O_CLOEXEC, 0600);
    int failure = descriptor < 0 ? errno : 0;
    if (descriptor >= 0)
        close(descriptor);
    free(copy);
    return failure;
}
