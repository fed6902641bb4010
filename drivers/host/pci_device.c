#include "drivers/host/pci_device.h"

#include <net/if.h>

#include "drivers/host/interface.h"
#include "drivers/host/system_files.h"
#include "frontier/base/bytes.h"

#define DEVICES "/sys/bus/pci/devices/"
#define CLASS_NETWORK 0x02
#define CLASS_BRIDGE 0x06

static int64_t class_of(const char *root, const char *address)
{
    return system_number(root, 0, DEVICES "%s/class", address) >> 16;
}

static void list_interfaces(const char *root, const char *address, struct text_list *names)
{
    system_names(root, names, DEVICES "%s/net/*", address);
    system_names(root, names, DEVICES "%s/virtio*/net/*", address);
}

static void read_interfaces(struct pci_device *self, const char *root)
{
    list_interfaces(root, self->address, &self->interfaces);
    struct text_list folders = {0};
    system_names(root, &folders, DEVICES "%s/net", self->address);
    system_names(root, &folders, DEVICES "%s/virtio*/net", self->address);
    self->is_in_other_namespace = folders.count > 0 && self->interfaces.count == 0;
    text_list_free(&folders);
    VECTOR_EACH (name, self->interfaces) {
        if (self->default_route_interface == NULL && interface_has_default_route(root, *name))
            self->default_route_interface = text_copy(*name);
        if (self->raised_interface == NULL &&
            (system_number(root, IFF_UP, "/sys/class/net/%s/flags", *name) & IFF_UP) != 0)
            self->raised_interface = text_copy(*name);
    }
}

static void find_blocker(struct pci_device *self, const char *root)
{
    struct text_list members = {0};
    system_names(root, &members, DEVICES "%s/iommu_group/devices/*", self->address);
    VECTOR_EACH (member, members) {
        char *driver = system_link(root, DEVICES "%s/driver", *member);
        bool is_harmless = *driver == '\0' || strcmp(driver, VFIO_DRIVER) == 0 ||
                           strcmp(driver, "pci-stub") == 0 || class_of(root, *member) == CLASS_BRIDGE;
        if (self->blocker == NULL && !is_harmless && strcmp(*member, self->address) != 0)
            self->blocker = text_copy(*member);
        free(driver);
    }
    text_list_free(&members);
}

void pci_device_read(struct pci_device *self, const char *root, const char *device)
{
    int length = (int)strcspn(device, ",");
    char *address = text_format("%s%.*s", length == strlen("00:00.0") ? "0000:" : "", length, device);
    *self = (struct pci_device){
        .address = address,
        .exists = system_has(root, DEVICES "%s", address),
        .is_nic = class_of(root, address) == CLASS_NETWORK,
        .vendor = (unsigned)system_number(root, 0, DEVICES "%s/vendor", address),
        .model = (unsigned)system_number(root, 0, DEVICES "%s/device", address),
        .has_verbs = system_has(root, DEVICES "%s/infiniband_verbs", address),
        .driver = system_link(root, DEVICES "%s/driver", address),
        .iommu_group = system_link(root, DEVICES "%s/iommu_group", address),
        .node = (int)system_number(root, -1, DEVICES "%s/numa_node", address),
        .has_virtual_functions = system_number(root, 0, DEVICES "%s/sriov_numvfs", address) > 0,
        .near_cpus = system_text(root, DEVICES "%s/local_cpulist", address),
    };
    read_interfaces(self, root);
    find_blocker(self, root);
}

void pci_device_free(struct pci_device *self)
{
    free(self->address);
    free(self->driver);
    free(self->iommu_group);
    free(self->near_cpus);
    free(self->blocker);
    text_list_free(&self->interfaces);
    free(self->default_route_interface);
    free(self->raised_interface);
}

bool pci_device_keeps_driver(const struct pci_device *self)
{
    return strcmp(self->driver, "mlx5_core") == 0 || strcmp(self->driver, "mlx4_core") == 0;
}

char *pci_describe_nics(const char *root)
{
    struct buffer text = {0};
    struct text_list addresses = {0};
    system_names(root, &addresses, DEVICES "*");
    VECTOR_EACH (address, addresses) {
        if (class_of(root, *address) != CLASS_NETWORK)
            continue;
        struct text_list labels = {0};
        list_interfaces(root, *address, &labels);
        *VECTOR_PUSH(labels) = system_link(root, DEVICES "%s/driver", *address);
        buffer_printf(&text, "%s%s (%s)", text.length > 0 ? ", " : "", *address,
                      *labels.items[0] != '\0' ? labels.items[0] : "no driver");
        text_list_free(&labels);
    }
    text_list_free(&addresses);
    if (text.length == 0)
        buffer_append_text(&text, "none");
    return buffer_text(&text);
}
