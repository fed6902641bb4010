#include "tools/host/needs.h"

#include "drivers/host/system_files.h"
#include "tools/serve/config_values.h"

static cpu_set_t cpus_of(const char *list)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    value_cpus(list, &cpus);
    return cpus;
}

static cpu_set_t difference(cpu_set_t all, cpu_set_t taken)
{
    CPU_AND(&taken, &taken, &all);
    CPU_XOR(&all, &all, &taken);
    return all;
}

cpu_set_t cpus_outside(const cpu_set_t *cpus, const char *list)
{
    return difference(*cpus, cpus_of(list));
}

static void read_cpus(struct needs *self)
{
    char *online = host_online_cpus(self->root);
    char *shared = host_shared_cpus(self->root);
    char *isolated = host_isolated_cpus(self->root);
    const cpu_set_t *cpus = &self->config.cpus;
    self->absent_cpus = cpus_outside(cpus, online);
    self->other_cpus = difference(cpus_of(online), *cpus);
    self->shared_cpus =
        difference(cpus_outside(cpus, isolated), cpus_outside(cpus, *shared != '\0' ? shared : online));
    free(isolated);
    free(shared);
    free(online);
}

static void read_hugepages(struct needs *self)
{
    self->node = self->has_device && host_numa_nodes(self->root) > 1 ? self->device.node : -1;
    self->hugepages = host_hugepages(self->root, self->node);
    /* A running appliance holds the pages that it needs. */
    bool is_serving = system_has(self->root, "%s", self->config.control_socket);
    uint64_t usable = is_serving ? self->hugepages.reserved_bytes : self->hugepages.free_bytes;
    if (self->config.hugepages && usable < self->config.dpdk_memory)
        self->missing_hugepages =
            (int64_t)((self->config.dpdk_memory - usable + HUGEPAGE_SIZE - 1) / HUGEPAGE_SIZE);
}

bool needs_read(struct needs *self, const struct arguments *arguments, struct error *error)
{
    const char *root = arguments_value(arguments, "root");
    *self =
        (struct needs){.root = root != NULL ? root : "", .config_path = arguments_value(arguments, "config")};
    if (root != NULL && !system_has(root, "/sys"))
        return error_set(error, ERROR_USAGE,
                         "%s has no sys; --root takes a folder with a host's sys and proc", root);
    if (self->config_path == NULL && root == NULL && system_has("", INSTALLED_CONFIG))
        self->config_path = INSTALLED_CONFIG;
    if (!config_load(&self->config, self->config_path != NULL ? self->config_path : "/dev/null", error))
        return false;
    self->has_device = config_has_pci_device(&self->config);
    if (self->has_device)
        pci_device_read(&self->device, self->root, self->config.device);
    read_hugepages(self);
    read_cpus(self);
    return true;
}

void needs_free(struct needs *self)
{
    config_free(&self->config);
    pci_device_free(&self->device);
    free(self->hugepages.count_path);
}

bool needs_vfio(const struct needs *self)
{
    return self->has_device && !pci_device_keeps_driver(&self->device);
}

bool needs_check_iommu(const struct needs *self, struct error *error)
{
    const struct pci_device *device = &self->device;
    if (!needs_vfio(self))
        return true;
    if (!host_has_iommu(self->root) || (device->is_nic && *device->iommu_group == '\0'))
        return error_set(error, ERROR_FATAL,
                         "no IOMMU covers %s, and " VFIO_DRIVER " needs one; turn on VT-d or AMD-Vi in the "
                         "firmware and boot with intel_iommu=on, or set device = socket",
                         device->address);
    return device->blocker == NULL ||
           error_set(
               error, ERROR_FATAL,
               "%s shares IOMMU group %s with %s, which the kernel drives; unbind that device, move the "
               "NIC to another slot, or set device = socket",
               device->address, device->iommu_group, device->blocker);
}

bool needs_check_hugepages(const struct needs *self, struct error *error)
{
    return self->missing_hugepages == 0 || self->hugepages.count >= 0 ||
           error_set(
               error, ERROR_FATAL,
               "this kernel has no hugepages of 2 MiB; reserve some of another size, or set hugepages = no");
}

bool needs_check_cpus(const struct needs *self, struct error *error)
{
    if (CPU_COUNT(&self->absent_cpus) == 0)
        return true;
    char *absent = cpus_format(&self->absent_cpus);
    char *online = host_online_cpus(self->root);
    error_set(error, ERROR_FATAL, "this host has no CPU %s; choose `cpus` from %s", absent, online);
    free(online);
    free(absent);
    return false;
}
