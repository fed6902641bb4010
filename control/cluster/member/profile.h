/* What a node says of itself. It does not change while the process runs. */
#pragma once

#include <stdint.h>

struct node_profile {
    const char *name;
    const char *address; /* HOST:PORT, for relays */
    const char *peer;    /* the same with an IPv4 address, for other nodes */
    uint64_t instance;   /* another at each start; below 2^63, as are the next two */
    uint64_t folder;     /* the same for as long as its state folder lasts */
    uint64_t defaults;   /* a digest of its default options for feeds */
    uint32_t cores;
    uint32_t sources_max;
    int64_t lease_ns; /* whole seconds */
};
