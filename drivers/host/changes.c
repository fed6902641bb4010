#include "drivers/host/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "drivers/host/resources.h"
#include "drivers/host/system_files.h"
#include "frontier/base/bytes.h"

#define MASK_WORD_BITS 32

/* Returns 0 or an errno. */
static int write_setting(const char *path, const char *value)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int failure = write(descriptor, value, strlen(value)) < 0 ? errno : 0;
    close(descriptor);
    return failure;
}

static bool must_write(const char *path, const char *value, struct error *error)
{
    int failure = write_setting(path, value);
    return failure == 0 ||
           error_set(error, ERROR_FATAL, "cannot write %s to %s: %s; run as root, and outside any container",
                     value, path, strerror(failure));
}

bool host_reserve_hugepages(int node, int64_t count, struct error *error)
{
    char *path = host_hugepages("", node).count_path;
    char *value = text_format("%" PRId64, count);
    bool is_reserved = must_write(path, value, error);
    int64_t granted = system_number("", 0, "%s", path);
    if (is_reserved && granted < count)
        is_reserved = error_set(error, ERROR_FATAL,
                                "the kernel found only %" PRId64 " of %s hugepages; free some memory, or put "
                                "hugepages=%s on the kernel's command line and restart",
                                granted, value, value);
    free(value);
    free(path);
    return is_reserved;
}

static bool run_program(char *const command[])
{
    pid_t child = 0;
    int status = 0;
    return posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

bool host_load_verbs(const struct pci_device *device, struct error *error)
{
    char *module = strcmp(device->driver, "mlx4_core") == 0 ? "mlx4_ib" : "mlx5_ib";
    return run_program((char *[]){"/sbin/modprobe", "--all", "ib_uverbs", module, NULL}) ||
           error_set(error, ERROR_FATAL,
                     "`modprobe --all ib_uverbs %s` failed; install kmod and a kernel that has the modules",
                     module);
}

bool host_allow_verbs(struct error *error)
{
    mkdir(DROP_IN_FOLDER, 0755);
    FILE *file = fopen(VERBS_DROP_IN, "we");
    if (file != NULL)
        fputs("[Service]\n"
              "DeviceAllow=char-infiniband_verbs rw\n"
              "CapabilityBoundingSet=CAP_NET_RAW CAP_NET_ADMIN\n"
              "AmbientCapabilities=CAP_NET_RAW CAP_NET_ADMIN\n",
              file);
    if (file != NULL && fclose(file) == 0 && run_program((char *[]){"/bin/systemctl", "daemon-reload", NULL}))
        return true;
    unlink(VERBS_DROP_IN);
    return error_set(error, ERROR_FATAL,
                     "cannot give systemd " VERBS_DROP_IN "; run as root, and outside any container");
}

static bool load_vfio(struct error *error)
{
    if (!system_has("", "/sys/bus/pci/drivers/" VFIO_DRIVER))
        run_program((char *[]){"/sbin/modprobe", VFIO_DRIVER, NULL});
    return system_has("", "/sys/bus/pci/drivers/" VFIO_DRIVER) ||
           error_set(error, ERROR_FATAL,
                     "`modprobe " VFIO_DRIVER "` failed; install kmod and a kernel that has the module");
}

bool host_bind_to_vfio(const struct pci_device *device, struct error *error)
{
    char *override = text_format("/sys/bus/pci/devices/%s/driver_override", device->address);
    char *unbind = text_format("/sys/bus/pci/devices/%s/driver/unbind", device->address);
    bool is_bound = load_vfio(error) && must_write(override, VFIO_DRIVER, error) &&
                    (*device->driver == '\0' || must_write(unbind, device->address, error));
    int failure = is_bound ? write_setting("/sys/bus/pci/drivers/" VFIO_DRIVER "/bind", device->address) : 0;
    if (failure != 0)
        is_bound = error_set(error, ERROR_FATAL, VFIO_DRIVER " does not take %s: %s; `dmesg` says why",
                             device->address, strerror(failure));
    if (!is_bound) {
        write_setting(override, "\n");
        write_setting("/sys/bus/pci/drivers_probe", device->address);
    }
    free(unbind);
    free(override);
    return is_bound;
}

bool host_has_user(const char *user)
{
    return getpwnam(user) != NULL;
}

bool host_give_group_to(const struct pci_device *device, const char *user, struct error *error)
{
    const struct passwd *account = getpwnam(user);
    char *path = text_format("/dev/vfio/%s", device->iommu_group);
    bool is_given =
        (account != NULL && chown(path, account->pw_uid, account->pw_gid) == 0) ||
        error_set(error, ERROR_FATAL, "cannot give %s to %s: %s; run as root", path, user, strerror(errno));
    free(path);
    return is_given;
}

/* As the kernel takes it: words of hex digits between commas, the highest first. */
static char *mask_of(const cpu_set_t *cpus)
{
    struct buffer mask = {0};
    for (int first = CPU_SETSIZE - MASK_WORD_BITS; first >= 0; first -= MASK_WORD_BITS) {
        uint32_t word = 0;
        for (int bit = 0; bit < MASK_WORD_BITS; bit++)
            word |= (uint32_t)(CPU_ISSET(first + bit, cpus) != 0) << bit;
        if (word != 0 || mask.length > 0)
            buffer_printf(&mask, mask.length > 0 ? ",%08x" : "%x", word);
    }
    return buffer_text(&mask);
}

static void move_task(pid_t task, const cpu_set_t *isolated)
{
    cpu_set_t own;
    cpu_set_t lost;
    if (sched_getaffinity(task, sizeof own, &own) != 0)
        return;
    CPU_AND(&lost, &own, isolated);
    CPU_XOR(&own, &own, &lost);
    if (CPU_COUNT(&lost) > 0 && CPU_COUNT(&own) > 0)
        sched_setaffinity(task, sizeof own, &own);
}

bool host_isolate_cpus(const cpu_set_t *isolated, const cpu_set_t *rest, struct error *error)
{
    char *mask = mask_of(rest);
    bool is_allowed = must_write("/proc/irq/default_smp_affinity", mask, error) &&
                      must_write("/sys/devices/virtual/workqueue/cpumask", mask, error);
    struct text_list interrupts = {0};
    struct text_list tasks = {0};
    if (is_allowed) {
        move_task(1, isolated); /* first, so that what it starts meanwhile is in the list or already moved */
        system_names("", &interrupts, "/proc/irq/[0-9]*");
        system_names("", &tasks, "/proc/[0-9]*/task/[0-9]*");
    }
    /* The kernel refuses to move the interrupts that it keeps one of for each CPU. */
    VECTOR_EACH (interrupt, interrupts) {
        char *path = text_format("/proc/irq/%s/smp_affinity", *interrupt);
        write_setting(path, mask);
        free(path);
    }
    VECTOR_EACH (task, tasks)
        move_task((pid_t)strtol(*task, NULL, 10), isolated);
    text_list_free(&tasks);
    text_list_free(&interrupts);
    free(mask);
    return is_allowed;
}
