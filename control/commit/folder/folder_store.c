#include "control/commit/folder/folder_store.h"

#include <errno.h>

#include "control/commit/folder/fence.h"
#include "control/commit/folder/recovery.h"

struct folder_store {
    struct state_store store;
    struct sink_folder folder;
    struct committer committer;
    uint64_t epoch; /* 0 until the store is taken */
};

static struct committer *committer_of(struct state_store *store)
{
    return &((struct folder_store *)store)->committer;
}

static bool load(struct state_store *store, struct checkpoint *checkpoint, struct error *error)
{
    struct folder_store *self = (struct folder_store *)store;
    if (!(self->folder.writer == 0 ? fence_take(&self->folder, error) : fence_check(&self->folder, error)))
        return false;
    committer_free(&self->committer);
    committer_init(&self->committer, self->folder);
    return recover(&self->committer, checkpoint, &self->epoch, error);
}

static bool load_catalog(struct state_store *store, const struct source_checkpoint *source,
                         struct catalog *catalog, struct error *error)
{
    return committer_load_catalog(committer_of(store), source, catalog, error);
}

static void add_catalog(struct state_store *store, struct source_checkpoint *source, uint64_t commit,
                        struct catalog *catalog)
{
    commit_add_catalog(committer_of(store), source, commit, catalog);
}

static void add_file(struct state_store *store, struct committed_file *file, struct buffer contents)
{
    commit_add_file(committer_of(store), file, contents);
}

/* The fence is what ends an epoch here. */
static void begin_commit(struct state_store *store, struct checkpoint *checkpoint)
{
    INVARIANT(checkpoint->epoch == ((struct folder_store *)store)->epoch);
    commit_begin(committer_of(store), checkpoint);
}

static enum commit_status poll_commit(struct state_store *store, struct error *error)
{
    return commit_poll(committer_of(store), error);
}

static void prepare_sleep(const struct state_store *store, struct wait_set *set)
{
    wait_set_add(set, ((const struct folder_store *)store)->folder.disk->descriptor, POLLIN);
}

static void wait_for_disk(const struct state_store *store)
{
    disk_wait(((const struct folder_store *)store)->folder.disk);
}

static bool keep_whole(struct state_store *store, struct error *error)
{
    const struct sink_folder *folder = &((struct folder_store *)store)->folder;
    return committer_keep_state(committer_of(store), error) &&
           (folder_do(folder, DISK_EXAMINE, text_copy(store->staging_folder)) != -ENOENT ||
            error_set(error, ERROR_TRANSIENT, "%s was removed", store->staging_folder));
}

static const struct kept_files *show_state(struct state_store *store, struct slice *checkpoint)
{
    *checkpoint = buffer_slice(&committer_of(store)->checkpoint);
    return &committer_of(store)->catalogs;
}

static void close_store(struct state_store *store)
{
    struct folder_store *self = (struct folder_store *)store;
    committer_free(&self->committer);
    if (self->folder.writer != 0)
        fence_release(&self->folder);
    free(store->location);
    free(store->staging_folder);
    free(store->move_remedy);
    free(self);
}

struct state_store *folder_store_open(struct sink_folder folder)
{
    struct folder_store *self = NEW(struct folder_store);
    self->folder = folder;
    committer_init(&self->committer, folder);
    self->store = (struct state_store){
        .load = load,
        .load_catalog = load_catalog,
        .add_catalog = add_catalog,
        .add_file = add_file,
        .begin_commit = begin_commit,
        .poll = poll_commit,
        .prepare_sleep = prepare_sleep,
        .wait = wait_for_disk,
        .keep_whole = keep_whole,
        .show_state = show_state,
        .close = close_store,
        .random_id = folder.random_id,
        .location = folder_path(&folder, STATE_FOLDER),
        .staging_folder = folder_path(&folder, STAGING_FOLDER),
        .move_remedy = text_format("run: touch %s/" STATE_FOLDER "/" MOVED_NAME, folder.root),
    };
    return &self->store;
}
