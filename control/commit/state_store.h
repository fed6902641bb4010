/* Where a feed keeps its state, and how a commit of that state and of its files becomes durable.
 *
 * Each writer has an epoch, above that of every writer before it. A commit takes effect only while its epoch
 * is the store's newest, so a writer that has been replaced can change nothing. */
#pragma once

#include "control/commit/catalog.h"
#include "control/commit/kept_files.h"
#include "drivers/system/doorbell.h"

enum commit_status {
    COMMIT_RUNNING,
    COMMIT_DONE,
    COMMIT_FAILED,
};

struct state_store {
    /* Fills a checkpoint fresh from checkpoint_init, and finishes or undoes a commit that was cut short. The
     * first call takes the store under a new epoch. Where there is no feed yet, the commit stays 0. */
    bool (*load)(struct state_store *self, struct checkpoint *checkpoint, struct error *error);
    /* A transient error means that the catalog is gone, and names it. */
    bool (*load_catalog)(struct state_store *self, const struct source_checkpoint *source,
                         struct catalog *catalog, struct error *error);

    /* Parts of the next commit. Each fills in what the checkpoint says of it. */
    void (*add_catalog)(struct state_store *self, struct source_checkpoint *source, uint64_t commit,
                        struct catalog *catalog);
    void (*add_file)(struct state_store *self, struct committed_file *file, struct buffer contents);
    /* Commits the checkpoint if its epoch is still the newest, and publishes its files, which it takes out.
     */
    void (*begin_commit)(struct state_store *self, struct checkpoint *checkpoint);
    /* Its errors are those of `keep_whole`. After any failure, only that and `load` may follow. */
    enum commit_status (*poll)(struct state_store *self, struct error *error);
    /* While a commit runs. */
    void (*prepare_sleep)(const struct state_store *self, struct wait_set *set);
    void (*wait)(const struct state_store *self);

    /* Between commits. Mends what others have deleted. A transient error means that staged files may be gone;
     * ERROR_SINK_BEHIND, that a backup was put back; any other, that this writer has lost the store or cannot
     * write it. */
    bool (*keep_whole)(struct state_store *self, struct error *error);
    /* The last finished commit's checkpoint as it is stored, and by source its catalogs. They hold until the
     * next poll or load. */
    const struct kept_files *(*show_state)(struct state_store *self, struct slice *checkpoint);
    void (*close)(struct state_store *self);

    uint64_t (*random_id)(void);
    char *location;       /* for people */
    char *staging_folder; /* on this machine, where the cores write */
    char *move_remedy;    /* how an operator says that a copy of the store has all that the feed ever wrote */
};
