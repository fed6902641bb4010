/* What shows, in a sink folder, that a backup was put back. Each returns the reason for the gap, to be freed,
 * or NULL. */
#pragma once

#include "control/commit/folder/sink_folder.h"

/* At a start: a published file is newer than the checkpoint. Sets `*newest_wall` to its time. */
char *restore_sign_in_files(const struct sink_folder *sink, const struct checkpoint *checkpoint,
                            int64_t *newest_wall);
/* Under a writer: the checkpoint is older than the one that it stored. */
char *restore_sign_in_checkpoint(const struct sink_folder *sink, struct slice stored);
/* Likewise, a marker is older than its own. That one stays, even if the next commit replaces the checkpoint.
 */
char *restore_sign_in_markers(const struct sink_folder *sink, uint64_t published);
