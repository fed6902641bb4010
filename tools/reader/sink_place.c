#include "tools/reader/sink_place.h"

#include <errno.h>
#include <sys/stat.h>

#include "control/commit/folder/sink_folder.h"
#include "control/sinks/sinks.h"

struct download {
    char *path;
    struct scratch copy;
};

bool sink_place_open(struct sink_place *self, const char *sink, const struct arguments *arguments,
                     struct error *error)
{
    const struct sink_kind *kind = sink_kind_of(sink);
    const char *state = arguments_value(arguments, "state");
    *self = (struct sink_place){.is_remote = sink_is_remote(kind), .download = NEW(struct download)};
    self->download->copy = scratch_new(error);
    if (self->is_remote && strcmp(kind->scheme, "s3") != 0)
        return error_set(error, ERROR_USAGE, "this command reads only a folder or S3; use %s's own tools",
                         kind->name);
    if (!self->is_remote && state != NULL)
        return error_set(error, ERROR_USAGE, "--state is only for an S3 sink; leave it out");
    self->state = self->is_remote ? state : sink_folder_of(sink, error);
    if (has_failed(error) || !sink_check(sink, error))
        return false;
    self->store = store_open(self->is_remote ? sink : self->state, NULL, error);
    if (self->store == NULL)
        return false;
    self->name = self->is_remote ? store_uri(self->store) : self->state;
    struct sink_place spool = sink_place_of_folder(state);
    return state == NULL || sink_place_expect_feed(&spool, error);
}

void sink_place_close(struct sink_place *self)
{
    if (self->store != NULL)
        store_close(self->store);
    scratch_free(&self->download->copy);
    free(self->download->path);
    free(self->download);
}

static FILE *open_object(const struct sink_place *self, const char *path, struct error *error)
{
    struct download *download = self->download;
    if (download->path == NULL || strcmp(download->path, path) != 0) {
        scratch_free(&download->copy);
        free(download->path);
        download->path = NULL;
        download->copy = scratch_new(error);
        int64_t bytes = object_size(self->store, path, error);
        if (bytes < 0 || !download_object(self->store, path, (uint64_t)bytes, &download->copy))
            return NULL;
        download->path = text_copy(path);
    }
    return scratch_open_file(&download->copy);
}

const char *describe_file_type(mode_t mode)
{
    return S_ISDIR(mode) ? "a folder" : S_ISLNK(mode) ? "a link" : "a special file";
}

/* A link that leads to a plain file will do. */
static bool check_type(const char *location, struct error *error)
{
    struct stat status;
    return (stat(location, &status) != 0 && lstat(location, &status) != 0) || S_ISREG(status.st_mode) ||
           error_set(
               error, ERROR_FATAL,
               "%s is %s in place of a published file; restore the file from a backup, or remove this to "
               "read on without its rows",
               location, describe_file_type(status.st_mode));
}

FILE *sink_place_open_file(const struct sink_place *self, const char *path, struct error *error)
{
    if (self->is_remote)
        return open_object(self, path, error);
    char *location = text_format("%s/%s", self->name, path);
    FILE *file = check_type(location, error) ? fopen(location, "re") : NULL;
    if (file == NULL && errno != ENOENT && !has_failed(error))
        error_set(error, ERROR_FATAL, "cannot open %s: %s; check the path and its permissions", location,
                  strerror(errno));
    free(location);
    return file;
}

mode_t sink_place_file_type(const struct sink_place *self, const char *path)
{
    struct error error = {0};
    if (self->is_remote)
        return object_size(self->store, path, &error) >= 0 || has_failed(&error) ? S_IFREG : 0;
    struct stat status;
    char *location = text_format("%s/%s", self->name, path);
    mode_t type = lstat(location, &status) == 0         ? status.st_mode & S_IFMT
                  : errno == ENOENT || errno == ENOTDIR ? 0
                                                        : S_IFREG;
    free(location);
    return type;
}

bool sink_place_expect_feed(const struct sink_place *self, struct error *error)
{
    return sink_place_file_type(self, self->is_remote ? STATE_FOLDER "/feed" : STATE_FOLDER) != 0 ||
           error_set(error, ERROR_FATAL, "%s holds no feed; give the %s that was given to `tidemark run`",
                     self->name, self->is_remote ? "URI" : "folder");
}
