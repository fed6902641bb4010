/* One commit to a sink folder, run without blocking, and the upkeep of the state that it leaves.
 *
 *   PREPARING   writes catalogs, the RESOLVED file and the two markers, and syncs their folders
 *   RECORDING   writes the checkpoint, sees that its files are still staged, and renames it into place:
 *               the commit point
 *   PUBLISHING  renames the files into the sink in name order, and syncs the folders
 *
 * A reader may delete a published file, and a clean-up job a staged one. The markers let recovery tell which:
 *
 *   staged/publishing-COMMIT-N   no more than N of the commit's files have been published. Once all are, it
 *                                becomes .tidemark/published-COMMIT
 *   .tidemark/undo-COMMIT-BOOT   none has been, if the machine has not restarted since. It holds the
 * checkpoint before, so the commit can be taken back and its rows read from the log again
 *
 * Invariants:
 *   1. Only the fence's holder can pass the commit point.
 *   2. All that a checkpoint names is durable before the checkpoint is.
 *   3. No file is published before its checkpoint is durable, or before a file that sorts before it.
 *   4. A marker never counts fewer files than were published. */
#pragma once

#include "control/commit/folder/manifest.h"
#include "control/commit/state_store.h"

enum committer_stage {
    COMMITTER_IDLE,
    COMMITTER_PREPARING,
    COMMITTER_RECORDING,
    COMMITTER_PUBLISHING,
};

struct committer {
    struct sink_folder sink;
    struct manifest manifest;
    /* The stored state, to be written again if it is deleted. */
    struct buffer checkpoint;
    struct kept_files catalogs; /* by source; no name where there is none */
    uint64_t published;         /* the commit that the marker names, or 0 */

    /* The commit that is under way. */
    enum committer_stage stage;
    struct sequence sequence;
    uint64_t number;
    struct buffer new_checkpoint;
    struct kept_files new_catalogs; /* by source, likewise */
    struct committed_files files;
    struct buffer manifest_lines;
    bool can_be_undone;
    char *restore_sign; /* that keeps it from starting */
};

void committer_init(struct committer *self, struct sink_folder sink);
/* Only while no commit is under way. */
void committer_free(struct committer *self);
/* These do what state_store.h says. */
bool committer_load_catalog(struct committer *self, const struct source_checkpoint *source,
                            struct catalog *catalog, struct error *error);

void commit_add_catalog(struct committer *self, struct source_checkpoint *source, uint64_t commit,
                        struct catalog *catalog);
void commit_add_file(struct committer *self, struct committed_file *file, struct buffer contents);
void commit_begin(struct committer *self, struct checkpoint *checkpoint);
enum commit_status commit_poll(struct committer *self, struct error *error);
/* Blocks until it has ended. */
bool commit_finish(struct committer *self, struct error *error);

/* Between commits. Gives each state file the present time, so that jobs which delete by age leave it alone,
 * and writes again any that is gone. Fails if this process has lost the sink, or a backup is put back. */
bool committer_keep_state(struct committer *self, struct error *error);

/* For recovery. Each is to be freed. */
char *commit_marker_path(const struct sink_folder *sink, uint64_t commit, size_t count);
char *commit_published_path(const struct sink_folder *sink, uint64_t commit);
char *commit_undo_path(const struct sink_folder *sink, uint64_t commit);
/* Makes the folders that these files go in, and syncs them; or syncs those that hold them. */
void commit_sequence_folders(const struct sink_folder *sink, struct sequence *sequence,
                             const struct committed_files *files, bool is_after);
