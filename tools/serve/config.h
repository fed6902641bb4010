/* The configuration file of `tidemark serve`. */
#pragma once

#include <sched.h>

#include "drivers/net/port/port.h"
#include "tools/serve/cluster_config.h"

struct config {
    uint64_t cores;
    cpu_set_t cpus; /* empty for any */
    uint64_t memory;
    uint64_t max_sources;
    uint64_t concurrent_catch_ups;
    char *state_folder;
    char *control_socket;
    struct endpoint http; /* its port is 0 for none */

    char *device; /* NULL for the kernel's UDP sockets */
    uint32_t address;
    uint64_t udp_port; /* core 0's */
    uint64_t mtu;
    uint64_t vlan; /* 0 for none */
    bool hugepages;

    struct endpoint listen;
    char *advertise;

    struct cluster_config cluster;
    struct text_list feed_options;
    struct text_list image_lines;

    size_t dpdk_memory; /* how `memory` is spent */
    uint32_t window;
};

/* Touches nothing but the file. Free it either way. An error names the file and the line. */
bool config_load(struct config *self, const char *path, struct error *error);
void config_free(struct config *self);
bool config_has_pci_device(const struct config *self);
/* Every setting, defaults too, as a file that would give the same. */
char *config_format(const struct config *self);
