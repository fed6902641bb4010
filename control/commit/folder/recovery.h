/* Brings a sink folder and its checkpoint into agreement, after a crash or after someone else has touched it.
 */
#pragma once

#include "control/commit/folder/commit.h"

/* Fills a checkpoint fresh from checkpoint_init; in a sink that has no feed, its commit stays 0.
 *
 * Files that the last commit left staged are published. If one is gone, that commit is undone where it still
 * can be, and otherwise every source gets a gap. So they do if the sink has a file that is newer than the
 * checkpoint. All that the checkpoint does not name is removed.
 *
 * An epoch of 0 becomes the one after the stored. The checkpoint gets it. */
bool recover(struct committer *committer, struct checkpoint *checkpoint, uint64_t *epoch,
             struct error *error);
