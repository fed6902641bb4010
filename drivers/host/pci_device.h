/* What the kernel says of one PCI device, and of the network interfaces on it. Nothing here changes it. */
#pragma once

#include "frontier/base/memory.h"

#define VFIO_DRIVER "vfio-pci"

struct pci_device {
    char *address; /* with its domain, as sysfs has it */
    bool exists;
    bool is_nic;
    unsigned vendor; /* 0 if unknown */
    unsigned model;
    struct text_list interfaces;
    char *driver;                  /* "" for none */
    char *iommu_group;             /* "" for none */
    int node;                      /* -1 if unknown */
    char *near_cpus;               /* a list, such as 0-7,16-23 */
    char *blocker;                 /* another device of its group that the kernel drives, or NULL */
    char *default_route_interface; /* one of its interfaces, or NULL */
    char *raised_interface;        /* one that is up, or NULL */
    bool is_in_other_namespace;    /* its interfaces, which cannot be seen from here */
    bool has_virtual_functions;
    bool has_verbs; /* a device in /dev/infiniband */
};

/* `device` may lack the domain, and may have DPDK's arguments after a comma. */
void pci_device_read(struct pci_device *self, const char *root, const char *device);
void pci_device_free(struct pci_device *self);
/* Mellanox's DPDK drivers work through the kernel's driver, not in its place. */
bool pci_device_keeps_driver(const struct pci_device *self);
/* The host's NICs, as in "0000:3b:00.0 (eth1), 0000:3b:00.1 (vfio-pci)". The caller frees it. */
char *pci_describe_nics(const char *root);
