/* What a host offers the appliance: memory, CPUs and ways to write. Nothing here changes it. */
#pragma once

#include "frontier/base/memory.h"

#define HUGEPAGE_SIZE (2 * MIB)
#define DROP_IN_FOLDER "/run/systemd/system/tidemark.service.d"
#define VERBS_DROP_IN DROP_IN_FOLDER "/verbs.conf"

struct hugepages {
    uint64_t reserved_bytes; /* in pages of any size */
    uint64_t free_bytes;
    int64_t count;    /* of HUGEPAGE_SIZE; -1 if the kernel has no such pages */
    char *count_path; /* the caller frees it */
};

/* Those of a NUMA node, or with -1 of the whole host. */
struct hugepages host_hugepages(const char *root, int node);
bool host_has_iommu(const char *root);
unsigned host_numa_nodes(const char *root);
/* -1 if unknown. */
int host_node_of_cpu(const char *root, int cpu);
/* Whether systemd runs, and has the appliance's unit. */
bool host_has_service(const char *root);
/* The bytes that this process may lock; UINT64_MAX for any. */
uint64_t host_lockable_bytes(const char *root);

/* Lists, such as 0-3,8, which the caller frees. */
char *host_online_cpus(const char *root);
/* Those of process 1, and so of every process that does not choose its own. */
char *host_shared_cpus(const char *root);
char *host_isolated_cpus(const char *root);

/* These try the running kernel, and return 0 or an errno. */
int host_try_io_uring(void);
/* Opens a file with no name, in the folder or else in its nearest parent that exists. */
int host_try_direct_io(const char *folder, bool *is_in_memory);
