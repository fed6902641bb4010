#include "control/commit/folder/sink_claim.h"

#include <errno.h>
#include <libgen.h>
#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "control/commit/folder/sink_folder.h"
#include "drivers/client/uri.h"
#include "drivers/disk/folder_lock.h"

bool sink_is_uri(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.");
    return (length > 0 && strncmp(text + length, "://", 3) == 0) || strncasecmp(text, "s3:", 3) == 0 ||
           strncasecmp(text, "kafka:", 6) == 0;
}

const char *sink_folder_of(const char *uri, struct error *error)
{
    if (remote_kind_of(uri) != REMOTE_NONE) {
        error_set(error, ERROR_USAGE,
                  "this command reads only a folder; copy the files to one, and give its path");
        return NULL;
    }
    if (strncmp(uri, "file://", strlen("file://")) == 0)
        uri += strlen("file://");
    else if (strcmp(uri, "-") == 0 || sink_is_uri(uri))
        uri = "";
    if (*uri != '\0')
        return uri;
    error_set(error, ERROR_USAGE,
              "the sink must be a folder, s3://BUCKET/PREFIX or kafka://BROKERS, as in --sink ./lake");
    return NULL;
}

/* Follows links as far as the path exists. */
static char *absolute_path(const char *path)
{
    char *real = realpath(path, NULL);
    if (real != NULL || strcmp(path, ".") == 0)
        return real != NULL ? real : text_copy(path);
    char *copies[2] = {text_copy(path), text_copy(path)};
    char *parent = absolute_path(dirname(copies[0]));
    char *absolute = text_format("%s/%s", strcmp(parent, "/") != 0 ? parent : "", basename(copies[1]));
    free(parent);
    free(copies[0]);
    free(copies[1]);
    return absolute;
}

char *sink_label(const char *uri)
{
    struct error ignored;
    const char *folder = sink_folder_of(uri, &ignored);
    if (folder == NULL)
        return text_format("%.*s", (int)strcspn(uri, "?"), uri);
    struct utsname host;
    uname(&host);
    char *path = absolute_path(folder);
    char *label = text_format("%s:%s", host.nodename, path);
    free(path);
    return label;
}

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

bool sink_claim(struct sink_claim *claim, const char *uri, bool create, struct error *error)
{
    *claim = (struct sink_claim){.lock = -1};
    const char *folder = sink_folder_of(uri, error);
    if (folder == NULL)
        return false;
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
