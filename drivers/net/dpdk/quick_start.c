/* These two functions stand before the C library's, for the whole process, and otherwise pass each call on.
 * A DPDK that used others would only start more slowly. */
#include "drivers/net/dpdk/quick_start.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <rte_config.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NODE_FOLDER "/sys/devices/system/node/node"

static _Thread_local bool is_quick;
static bool lacks_node[RTE_MAX_NUMA_NODES];

void quick_start_set(bool is_on)
{
    for (unsigned node = 0; is_on && node < RTE_MAX_NUMA_NODES; node++) {
        char folder[sizeof NODE_FOLDER + 10];
        snprintf(folder, sizeof folder, NODE_FOLDER "%u", node);
        lacks_node[node] = access(folder, F_OK) != 0;
    }
    is_quick = is_on;
}

/* The drivers' folder seems empty. */
DIR *opendir(const char *name)
{
    __typeof__(opendir) *next = dlsym(RTLD_NEXT, "opendir");
    DIR *folder = next(name);
    if (is_quick && folder != NULL && strcmp(name, RTE_EAL_PMD_PATH) == 0)
        while (readdir(folder) != NULL)
            continue;
    return folder;
}

/* A node that is not there has no CPUs. */
int access(const char *name, int type)
{
    if (is_quick && strncmp(name, NODE_FOLDER, strlen(NODE_FOLDER)) == 0) {
        unsigned long node = strtoul(name + strlen(NODE_FOLDER), NULL, 10);
        if (node < RTE_MAX_NUMA_NODES && lacks_node[node]) {
            errno = ENOENT;
            return -1;
        }
    }
    __typeof__(access) *next = dlsym(RTLD_NEXT, "access");
    return next(name, type);
}
