#include "drivers/host/nic_driver.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/host/system_files.h"

/* Each driver describes itself in such a string of JSON, which `dpdk-pmdinfo.py` reads too. */
#define DESCRIPTION_START "PMD_INFO_STRING= {\"name\": \""

/* As of DPDK 22.11. */
static const struct nic_driver drivers[] = {
    {"mlx5_", .shares_with_kernel = true, .needs_mtu_set = true},
    {"net_mlx4", .shares_with_kernel = true, .needs_mtu_set = true},
    {"net_ena", .needs_mtu_set = true, .needs_timers = true, .has_unusual_checksums = true},
    /* It takes no frame that is longer than one buffer of 2 KiB. */
    {"net_gve", .mtu_max = 2024, .needs_mtu_set = true, .has_fixed_mtu = true},
    {"net_ice", .firmware = "intel/ice/ddp/ice.pkg"},
    {"net_ixgbe_vf", .needs_power_of_two = true},
    {"net_vmxnet3", .needs_power_of_two = true},
    {.prefix = ""},
};

const struct nic_driver *nic_driver_named(const char *name)
{
    const struct nic_driver *driver = drivers;
    while (strncmp(name, driver->prefix, strlen(driver->prefix)) != 0)
        driver++;
    return driver;
}

static char *find_description(const char *next, const char *end, const char *ids)
{
    while ((next = memmem(next, (size_t)(end - next), DESCRIPTION_START, strlen(DESCRIPTION_START))) !=
           NULL) {
        next += strlen(DESCRIPTION_START);
        size_t length = strnlen(next, (size_t)(end - next));
        const char *quote = memchr(next, '"', length);
        char *name = quote != NULL ? text_format("%.*s", (int)(quote - next), next) : NULL;
        /* net_ice_dcf lists Intel's virtual functions too, but takes one only on request. */
        if (name != NULL && memmem(next, length, ids, strlen(ids)) != NULL && strstr(name, "_dcf") == NULL)
            return name;
        free(name);
    }
    return NULL;
}

static char *find_in_plugin(const char *path, const char *ids)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (bytes == MAP_FAILED)
        return NULL;
    char *name = find_description(bytes, bytes + size, ids);
    munmap(bytes, size);
    return name;
}

char *nic_driver_find(const char *plugin_folder, unsigned vendor, unsigned model)
{
    char ids[32];
    snprintf(ids, sizeof ids, "[%u, %u, ", vendor, model);
    struct text_list plugins = {0};
    system_names(plugin_folder, &plugins, "/librte_net_*.so.*");
    char *name = NULL;
    for (size_t index = 0; name == NULL && index < plugins.count; index++) {
        char *path = text_format("%s/%s", plugin_folder, plugins.items[index]);
        name = find_in_plugin(path, ids);
        free(path);
    }
    text_list_free(&plugins);
    return name;
}

bool nic_driver_has_firmware(const struct nic_driver *self, const char *root)
{
    return self->firmware == NULL || system_has(root, "/lib/firmware/%s", self->firmware) ||
           system_has(root, "/lib/firmware/updates/%s", self->firmware);
}
