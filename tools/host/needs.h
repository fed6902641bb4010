/* What a configuration needs of a host, beside what the host has. `doctor` reports the difference, and
 * `setup` makes it up. */
#pragma once

#include "drivers/host/pci_device.h"
#include "drivers/host/resources.h"
#include "tools/cli/command.h"
#include "tools/serve/config.h"

#define INSTALLED_CONFIG "/etc/tidemark/tidemark.ini"

struct needs {
    const char *root;        /* "" for this host */
    const char *config_path; /* NULL if the defaults apply */
    struct config config;
    bool has_device; /* a PCI one */
    struct pci_device device;
    int node; /* the device's, where there are several; else -1 */
    struct hugepages hugepages;
    int64_t missing_hugepages;
    cpu_set_t absent_cpus; /* those of `cpus` that are not online */
    cpu_set_t shared_cpus; /* those of `cpus` that other processes run on */
    cpu_set_t other_cpus;  /* the online ones that are not in `cpus` */
};

/* Takes --config and --root. Free it either way. */
bool needs_read(struct needs *self, const struct arguments *arguments, struct error *error);
void needs_free(struct needs *self);

bool needs_vfio(const struct needs *self);
/* For a Mellanox NIC: whether the kernel lacks its RDMA modules, and whether the service may not use them. */
bool needs_verbs(const struct needs *self);
bool needs_verbs_access(const struct needs *self);
/* Each fails with what `setup` cannot mend, or must not. */
bool needs_check_iommu(const struct needs *self, struct error *error);
bool needs_check_device(const struct needs *self, struct error *error);
bool needs_check_hugepages(const struct needs *self, struct error *error);
bool needs_check_cpus(const struct needs *self, struct error *error);

/* The CPUs of `cpus` that a list, such as 0-3,8, does not have. */
cpu_set_t cpus_outside(const cpu_set_t *cpus, const char *list);
