/* What a feed stores about an etcd source, besides its revision. */
#pragma once

#include "frontier/base/codec.h"

/* With the revision, this fixes which keys each chunk of a scan holds. */
struct etcd_scan_plan {
    uint64_t first_chunk; /* above those of any scan that this one replaces */
    uint64_t chunk_bytes;
    bool truncates;
};

struct etcd_catalog {
    uint64_t cluster_id;
    struct buffer prefix;
    struct etcd_scan_plan scan; /* the last that began */
    uint64_t rules;             /* the digest of the column rules under which its rows are written */
};

/* Reading fails on another driver's catalog. The caller frees the prefix either way. */
/* False if these are not the bytes of an etcd source. The caller frees the prefix either way. */
bool etcd_catalog_load(struct etcd_catalog *catalog, struct slice bytes);
void etcd_catalog_code(struct codec *codec, struct etcd_catalog *catalog);
