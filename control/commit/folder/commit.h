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

enum commit_stage {
    COMMIT_IDLE,
    COMMIT_PREPARING,
    COMMIT_RECORDING,
    COMMIT_PUBLISHING,
};

/* Of .tidemark/. */
struct state_file {
    char *name;
    struct buffer contents;
};

struct state_files {
    struct state_file *items;
    size_t count;
};

struct committer {
    struct store store;
    struct manifest manifest;
    /* The stored state, to be written again if it is deleted. */
    struct buffer checkpoint;
    struct state_files catalogs; /* by source; no name where there is none */
    uint64_t published;          /* the commit that the marker names, or 0 */

    /* The commit that is under way. */
    enum commit_stage stage;
    struct sequence sequence;
    uint64_t number;
    struct buffer new_checkpoint;
    struct state_files new_catalogs; /* by source, likewise */
    struct committed_files files;
    struct buffer manifest_lines;
    bool can_be_undone;
};

void committer_init(struct committer *self, struct store store);
/* Only while no commit is under way. */
void committer_free(struct committer *self);
/* Reads a source's catalog, which stays empty if its file is gone. */
bool committer_load_catalog(struct committer *self, const struct source_checkpoint *source,
                            struct catalog *catalog, struct error *error);

/* Parts of the next commit. Each fills in what the checkpoint says of it. */
void commit_add_catalog(struct committer *self, struct source_checkpoint *source, uint64_t commit,
                        struct catalog *catalog);
void commit_add_resolved(struct committer *self, struct committed_file *file, int64_t wall);
/* Takes the files out of the checkpoint. */
void commit_begin(struct committer *self, struct checkpoint *checkpoint);
/* A transient error means that something staged was removed, and that recovery can tell what follows. After
 * any failure, no other commit may begin. */
enum sequence_status commit_poll(struct committer *self, struct error *error);
/* Blocks until it has ended. */
bool commit_finish(struct committer *self, struct error *error);

/* Between commits. Gives each state file the present time, so that jobs which delete by age leave it alone,
 * and writes again any that is gone. Fails if this process has lost the sink. */
bool committer_keep_state(struct committer *self, struct error *error);

/* For recovery. Each is to be freed. */
char *commit_marker_path(const struct store *store, uint64_t commit, size_t count);
char *commit_published_path(const struct store *store, uint64_t commit);
char *commit_undo_path(const struct store *store, uint64_t commit);
/* Makes the folders that these files go in, and syncs them; or syncs those that hold them. */
void commit_sequence_folders(const struct store *store, struct sequence *sequence,
                             const struct committed_files *files, bool is_after);
