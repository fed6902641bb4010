/* What a sink's state says was published, in name order. Manifests are not synced, and users prune them, so a
 * line that is missing, torn or repeated means nothing. */
#pragma once

#include "frontier/progress/checkpoint.h"
#include "tools/reader/sorter.h"

struct manifest_entry {
    uint64_t bytes;
    uint64_t checksum;
    char path[]; /* a valid name, relative to the sink */
};

/* Gives a manifest_entry for each whole line, and for each file of the checkpoint. Some of the newest
 * may still be staged. `root` may be NULL. */
struct sorter *manifest_load(const char *root, const struct checkpoint *checkpoint, struct error *error);
/* Finds the size and the checksum of a file as it is stored. Closes it, and takes NULL. */
bool manifest_measure(FILE *file, uint64_t *bytes, uint64_t *checksum);
