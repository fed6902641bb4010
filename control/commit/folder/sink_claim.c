#include "control/commit/folder/sink_claim.h"

#include <errno.h>
#include <unistd.h>

#include "control/commit/folder/sink_folder.h"
#include "drivers/disk/folder_lock.h"

static int make_and_lock(struct sink_claim *claim, const char *folder)
{
    char *state = text_format("%s/" STATE_FOLDER, folder);
    char *staging = text_format("%s/" STAGING_FOLDER, folder);
    int result = folder_make_all(staging);
    if (result == 0 && (claim->root = realpath(folder, NULL)) == NULL)
        result = -errno;
    if (result == 0 && (access(folder, W_OK) != 0 || access(state, W_OK) != 0 || access(staging, W_OK) != 0))
        result = -errno;
    if (result == 0)
        result = claim->lock = folder_lock(state);
    char *file = text_format("%s/" LOCK_NAME, state);
    if (result >= 0 && (result = claim->file_lock = file_lock(file)) < 0) {
        close(claim->lock);
        claim->lock = -1;
    }
    free(file);
    free(state);
    free(staging);
    return result;
}

bool sink_claim(struct sink_claim *claim, const char *folder, bool create, struct error *error)
{
    *claim = (struct sink_claim){.lock = -1};
    char *state = text_format("%s/" STATE_FOLDER, folder);
    bool is_missing = access(state, F_OK) != 0 && errno == ENOENT;
    free(state);
    if (is_missing && !create)
        return error_set(error, ERROR_FATAL,
                         "%s holds no feed; give the folder that was given to `tidemark run`", folder);
    claim->made_root = access(folder, F_OK) != 0;
    int result = make_and_lock(claim, folder);
    if (result == -EWOULDBLOCK)
        return error_set(
            error, ERROR_FATAL,
            "the sink %s is in use by another tidemark process; stop that one, or choose another sink",
            folder);
    return result >= 0 || error_set(error, ERROR_FATAL, "cannot write to the sink %s: %s; %s", folder,
                                    strerror(-result), disk_remedy(-result));
}

bool sink_is_claimed(const struct sink_claim *claim)
{
    if (claim->lock < 0)
        return false;
    char *state = text_format("%s/" STATE_FOLDER, claim->root);
    bool is_claimed = lock_is_at(claim->lock, state);
    free(state);
    return is_claimed;
}

static void remove_unused_folders(const struct sink_claim *claim)
{
    char *checkpoint = text_format("%s/" STATE_FOLDER "/" CHECKPOINT_NAME, claim->root);
    char *file = text_format("%s/" STATE_FOLDER "/" LOCK_NAME, claim->root);
    char *staging = text_format("%s/" STAGING_FOLDER, claim->root);
    char *state = text_format("%s/" STATE_FOLDER, claim->root);
    if (access(checkpoint, F_OK) != 0 && rmdir(staging) == 0 && unlink(file) == 0 && rmdir(state) == 0 &&
        claim->made_root)
        rmdir(claim->root);
    free(checkpoint);
    free(file);
    free(staging);
    free(state);
}

void sink_release(struct sink_claim *claim)
{
    if (sink_is_claimed(claim))
        remove_unused_folders(claim);
    if (claim->lock >= 0) {
        close(claim->file_lock);
        close(claim->lock);
    }
    free(claim->root);
    *claim = (struct sink_claim){.lock = -1};
}
