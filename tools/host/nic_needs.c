/* What the configured NIC needs of the host. */
#include "drivers/host/interface.h"
#include "drivers/host/nic_driver.h"
#include "drivers/host/system_files.h"
#include "drivers/net/dpdk/eal.h"
#include "tools/host/needs.h"

static bool refuse_other_namespace(const struct pci_device *device, struct error *error)
{
    return error_set(
        error, ERROR_FATAL,
        "%s is in another network namespace, which may be using it; run this there, or name another NIC",
        device->address);
}

static bool check_taking(const struct pci_device *device, struct error *error)
{
    if (device->default_route_interface != NULL)
        return error_set(error, ERROR_FATAL,
                         "%s (%s) carries the default route, and taking it would cut this host off; name "
                         "another NIC, or set device = socket",
                         device->address, device->default_route_interface);
    if (device->is_in_other_namespace)
        return refuse_other_namespace(device, error);
    if (device->has_virtual_functions)
        return error_set(
            error, ERROR_FATAL,
            "%s has virtual functions, and taking it would remove them; name one of those, or another NIC",
            device->address);
    return device->raised_interface == NULL ||
           error_set(error, ERROR_FATAL,
                     "%s (%s) is up, so the kernel may be using it; name another NIC, or run `ip link set %s "
                     "down`",
                     device->address, device->raised_interface, device->raised_interface);
}

static bool check_sharing(const struct needs *self, struct error *error)
{
    const struct pci_device *device = &self->device;
    if (device->is_in_other_namespace)
        return refuse_other_namespace(device, error);
    VECTOR_EACH (interface, device->interfaces)
        if (!interface_check_sharing(self->root, *interface, self->config.address, (unsigned)self->config.mtu,
                                     error))
            return false;
    return true;
}

static bool check_mtu(const struct needs *self, const struct nic_driver *driver, struct error *error)
{
    uint64_t most = driver->mtu_max != 0 ? driver->mtu_max : MTU_MAX;
    VECTOR_EACH (interface, self->device.interfaces) {
        unsigned present = interface_mtu(self->root, *interface);
        if (driver->has_fixed_mtu && present != 0)
            most = LESSER(most, present);
    }
    return self->config.mtu <= most ||
           error_set(error, ERROR_FATAL, "%s takes an MTU of at most %u under DPDK; lower `mtu`",
                     self->device.address, (unsigned)most);
}

static bool check_driver(const struct needs *self, struct error *error)
{
    const struct pci_device *device = &self->device;
    if (device->vendor == 0)
        return true;
    /* A copy of another host's sys and proc may come without its libraries. */
    const char *root = system_has(self->root, "%s", eal_plugin_folder()) ? self->root : "";
    char *folder = text_format("%s%s", root, eal_plugin_folder());
    char *name = nic_driver_find(folder, device->vendor, device->model);
    free(folder);
    if (name == NULL)
        return error_set(error, ERROR_FATAL,
                         "none of the installed DPDK drivers takes %s (%04x:%04x); install librte-meta-net, "
                         "which has them all, or set device = socket",
                         device->address, device->vendor, device->model);
    const struct nic_driver *driver = nic_driver_named(name);
    free(name);
    if (driver->shares_with_kernel && !pci_device_keeps_driver(device))
        return error_set(error, ERROR_FATAL,
                         "DPDK drives %s through Mellanox's kernel driver, and it is bound to %s; give it "
                         "back to mlx5_core or mlx4_core",
                         device->address, *device->driver != '\0' ? device->driver : "none");
    if (!nic_driver_has_firmware(driver, root) && strstr(self->config.device, "safe-mode-support=1") == NULL)
        return error_set(
            error, ERROR_FATAL,
            "%s needs /lib/firmware/%s; install firmware-misc-nonfree, from Debian's non-free-firmware",
            device->address, driver->firmware);
    return check_mtu(self, driver, error);
}

bool needs_check_device(const struct needs *self, struct error *error)
{
    const struct pci_device *device = &self->device;
    if (!self->has_device)
        return true;
    if (!device->is_nic) {
        char *nics = pci_describe_nics(self->root);
        error_set(error, ERROR_FATAL, "%s is %s; set `device` to one of this host's NICs: %s",
                  device->address, device->exists ? "not a NIC" : "not on this host", nics);
        free(nics);
        return false;
    }
    return (needs_vfio(self) ? check_taking(device, error) : check_sharing(self, error)) &&
           check_driver(self, error);
}

bool needs_verbs(const struct needs *self)
{
    return self->has_device && !needs_vfio(self) && self->device.vendor != 0 && !self->device.has_verbs;
}

bool needs_verbs_access(const struct needs *self)
{
    return self->has_device && !needs_vfio(self) && host_has_service(self->root) &&
           !system_has(self->root, VERBS_DROP_IN);
}
