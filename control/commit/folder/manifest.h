/* .tidemark/manifests/ lists the published files, a line each: PATH, size and checksum, with tabs between.
 * It lets `verify` see a file that was changed. Nothing relies on it, so it is never synced. */
#pragma once

#include "control/commit/folder/sink_folder.h"

#define MANIFEST_FOLDER STATE_FOLDER "/manifests"

struct manifest {
    uint64_t number; /* of the one that grows */
    uint64_t length;
};

/* Finds where the last writer left off. */
struct manifest manifest_open(const struct sink_folder *sink);
void manifest_describe(const struct committed_files *files, struct buffer *lines);
/* Takes over the lines. When one manifest is full, it removes those whose files readers have deleted. */
void manifest_sequence_append(struct manifest *self, const struct sink_folder *sink,
                              struct sequence *sequence, struct buffer lines);
