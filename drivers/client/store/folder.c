/* A store in a folder. A file is synced before its name is, and a folder's name before anything goes in. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "drivers/client/store/backend.h"
#include "drivers/client/store/store.h"
#include "drivers/system/clock.h"

#define TRANSFER_MAX (256 * MIB)

struct folder {
    struct store_backend backend;
    struct disk *disk;
    char *root;
    pthread_mutex_t lock;
    struct text_list durable; /* folders whose names this process has synced */
};

struct folder_writer {
    struct store_writer writer;
    struct folder *folder;
    char *path;     /* absolute */
    int descriptor; /* -1 before the first byte */
    uint64_t size;
    bool is_finished;
};

static bool check(int result, const char *action, const char *path, struct error *error)
{
    return result >= 0 || error_set(error, ERROR_FATAL, "cannot %s %s: %s; %s", action, path,
                                    strerror(-result), disk_remedy(-result));
}

static bool is_missing(int result)
{
    return result == -ENOENT || result == -ENOTDIR;
}

static int on_path(const struct folder *self, enum disk_verb verb, const char *path)
{
    return disk_run(self->disk, (struct disk_operation){.verb = verb, .path = path});
}

static int on_descriptor(const struct folder *self, enum disk_verb verb, int descriptor)
{
    return disk_run(self->disk, (struct disk_operation){.verb = verb, .descriptor = descriptor});
}

static char *parent_of(const char *path)
{
    return text_format("%.*s", (int)GREATER(strrchr(path, '/') - path, 1), path);
}

static int sync_folder(const struct folder *self, const char *path)
{
    int descriptor = on_path(self, DISK_OPEN_FOLDER, path);
    if (descriptor < 0)
        return descriptor;
    int result = on_descriptor(self, DISK_SYNC_FOLDER, descriptor);
    on_descriptor(self, DISK_CLOSE, descriptor);
    return result;
}

static int sync_parent(const struct folder *self, const char *path)
{
    char *parent = parent_of(path);
    int result = sync_folder(self, parent);
    free(parent);
    return result;
}

/* One that exists is synced too: whoever made it may have been killed first. */
static int make_folder(struct folder *self, const char *path)
{
    if (text_list_has(&self->durable, path) ||
        (strlen(path) <= strlen(self->root) && on_path(self, DISK_EXAMINE, path) == 0))
        return 0;
    char *parent = parent_of(path);
    int result = strcmp(parent, path) == 0 ? -ENOENT : make_folder(self, parent);
    result = result < 0 ? result : on_path(self, DISK_MAKE_FOLDER, path);
    result = result < 0 && result != -EEXIST ? result : sync_folder(self, parent);
    if (result == 0)
        text_list_add(&self->durable, path);
    free(parent);
    return result;
}

static int create_file(struct folder *self, const char *path)
{
    char *parent = parent_of(path);
    int result = -ENOENT;
    for (int attempt = 0; attempt < 2 && result == -ENOENT; attempt++) {
        pthread_mutex_lock(&self->lock);
        if (attempt > 0) /* somebody has removed a folder */
            text_list_free(&self->durable);
        result = make_folder(self, parent);
        pthread_mutex_unlock(&self->lock);
        result = result < 0 ? result : on_path(self, DISK_CREATE, path);
    }
    free(parent);
    return result;
}

static bool writer_add(struct store_writer *writer, struct slice bytes, struct error *error)
{
    struct folder_writer *self = (struct folder_writer *)writer;
    int result = self->descriptor;
    if (result < 0)
        result = self->descriptor = create_file(self->folder, self->path);
    while (result >= 0 && bytes.length > 0) {
        result = disk_run(self->folder->disk,
                          (struct disk_operation){.verb = DISK_WRITE,
                                                  .descriptor = self->descriptor,
                                                  .data = bytes.data,
                                                  .offset = self->size,
                                                  .length = LESSER(bytes.length, TRANSFER_MAX)});
        result = result == 0 ? -EIO : result;
        self->size += (size_t)GREATER(result, 0);
        bytes = slice_after(bytes, (size_t)GREATER(result, 0));
    }
    return check(result, "write", self->path, error);
}

static bool add_and_sync(struct folder_writer *self, struct slice bytes, struct error *error)
{
    return writer_add(&self->writer, bytes, error) &&
           check(on_descriptor(self->folder, DISK_SYNC, self->descriptor), "write", self->path, error);
}

static bool writer_finish(struct store_writer *writer, struct error *error)
{
    struct folder_writer *self = (struct folder_writer *)writer;
    return self->is_finished = add_and_sync(self, slice_of("", 0), error) &&
                               check(sync_parent(self->folder, self->path), "write", self->path, error);
}

static void writer_close(struct store_writer *writer)
{
    struct folder_writer *self = (struct folder_writer *)writer;
    if (self->descriptor >= 0)
        on_descriptor(self->folder, DISK_CLOSE, self->descriptor);
    if (self->descriptor >= 0 && !self->is_finished)
        on_path(self->folder, DISK_REMOVE, self->path);
    free(self->path);
    free(self);
}

static char *absolute(const struct store_backend *backend, const char *path)
{
    return store_path_join(((const struct folder *)backend)->root, path);
}

static struct store_writer *open_writer(struct store_backend *backend, const char *path)
{
    struct folder_writer *self = NEW(struct folder_writer);
    *self = (struct folder_writer){.writer = {writer_add, writer_finish, writer_close},
                                   .folder = (struct folder *)backend,
                                   .path = absolute(backend, path),
                                   .descriptor = -1};
    return &self->writer;
}

static bool put(struct store_backend *backend, const char *path, struct slice bytes, struct error *error)
{
    struct folder_writer *writer = (struct folder_writer *)open_writer(backend, path);
    bool done = writer->is_finished = add_and_sync(writer, bytes, error);
    writer_close(&writer->writer);
    return done;
}

static bool publish(struct store_backend *backend, const char *path, struct slice bytes, bool *was_there,
                    struct error *error)
{
    const char *slash = strrchr(path, '/');
    char *temporary = text_format("%.*s" STORE_TEMPORARY "%016" PRIx64,
                                  slash != NULL ? (int)(slash + 1 - path) : 0, path, random_id());
    char *target = absolute(backend, path);
    struct folder_writer *writer = (struct folder_writer *)open_writer(backend, temporary);
    bool done = add_and_sync(writer, bytes, error);
    struct disk_operation rename = {
        .verb = DISK_RENAME, .path = writer->path, .new_path = target, .no_replace = was_there != NULL};
    if (done) {
        writer->is_finished = disk_perform(writer->folder->disk, &rename) == 0;
        done = check(rename.no_replace && rename.result == -EEXIST ? 0 : rename.result, "publish", target,
                     error) &&
               check(sync_parent(writer->folder, target), "publish", target, error);
    }
    if (was_there != NULL)
        *was_there = rename.result == -EEXIST;
    writer_close(&writer->writer);
    free(target);
    free(temporary);
    return done;
}

static bool sync_names(struct store_backend *backend, const char *folder, struct error *error)
{
    char *whole = absolute(backend, folder);
    int result = sync_folder((struct folder *)backend, whole);
    bool done = is_missing(result) || check(result, "write", whole, error);
    free(whole);
    return done;
}

static bool remove_file(struct store_backend *backend, const char *path, struct error *error)
{
    char *whole = absolute(backend, path);
    int result = on_path((struct folder *)backend, DISK_REMOVE, whole);
    bool done = is_missing(result) || check(result, "remove", whole, error);
    free(whole);
    return done;
}

static bool get(struct store_backend *backend, const char *path, struct buffer *contents, bool *exists,
                struct error *error)
{
    struct disk *disk = ((struct folder *)backend)->disk;
    char *whole = absolute(backend, path);
    int result = disk->read_file(disk, whole, contents);
    *exists = result >= 0;
    bool done = is_missing(result) || check(result, "read", whole, error);
    free(whole);
    return done;
}

static bool read_range(struct store_backend *backend, const char *path, uint64_t offset, size_t length,
                       struct buffer *bytes, struct error *error)
{
    struct folder *self = (struct folder *)backend;
    char *whole = absolute(backend, path);
    int descriptor = on_path(self, DISK_OPEN, whole);
    int result = descriptor < 0 ? descriptor : 1;
    for (size_t got = 0; result > 0 && got < length; got += (size_t)result) {
        size_t wanted = LESSER(length - got, TRANSFER_MAX);
        result = disk_run(self->disk, (struct disk_operation){.verb = DISK_READ,
                                                              .descriptor = descriptor,
                                                              .into = buffer_reserve(bytes, wanted),
                                                              .offset = offset + got,
                                                              .length = wanted});
        bytes->length += (size_t)GREATER(result, 0);
    }
    if (descriptor >= 0)
        on_descriptor(self, DISK_CLOSE, descriptor);
    bool done = is_missing(result) || check(result, "read", whole, error);
    free(whole);
    return done;
}

static bool size(struct store_backend *backend, const char *path, int64_t *bytes, struct error *error)
{
    char *whole = absolute(backend, path);
    struct disk_operation examine = {.verb = DISK_EXAMINE, .path = whole};
    int result = disk_perform(((struct folder *)backend)->disk, &examine);
    *bytes = result == 0 && !examine.is_folder ? (int64_t)examine.length : -1;
    bool done = is_missing(result) || check(result, "read", whole, error);
    free(whole);
    return done;
}

static bool list(struct store_backend *backend, const char *folder, struct text_list *objects,
                 struct text_list *folders, struct error *error)
{
    struct disk *disk = ((struct folder *)backend)->disk;
    char *whole = absolute(backend, folder);
    struct text_list names = {0};
    int result = disk->list_folder(disk, whole, &names);
    VECTOR_EACH (name, names) {
        char *path = store_path_join(whole, *name);
        struct disk_operation examine = {.verb = DISK_EXAMINE, .path = path};
        int found = disk_perform(disk, &examine);
        if (found == 0 && !examine.is_special)
            text_list_add(examine.is_folder ? folders : objects, *name);
        else if (found < 0 && !is_missing(found) && found != -ELOOP)
            result = found;
        free(path);
    }
    bool done = is_missing(result) || check(result, "list", whole, error);
    text_list_free(&names);
    free(whole);
    return done;
}

/* NULL if the URI is not a folder's. */
static const char *path_in(const char *uri)
{
    const char *path = strncmp(uri, "file:", strlen("file:")) == 0 ? uri + strlen("file:") : uri;
    path += strncmp(path, "///", 3) == 0 ? 2 : 0;
    return *path == '/' ? path : NULL;
}

/* Absolute, and without links as far as it exists. */
static char *resolve(const char *path)
{
    char found[PATH_MAX];
    if (realpath(*path != '\0' ? path : ".", found) != NULL)
        return text_copy(found);
    if (*path == '\0' || strcmp(path, "/") == 0)
        return text_copy("/");
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    char *parent = slash != NULL ? parent_of(path) : text_copy("");
    char *base = resolve(parent);
    char *whole = strcmp(base, "/") == 0 ? text_format("/%s", name)
                                         : store_path_join(base, strcmp(name, ".") == 0 ? "" : name);
    free(parent);
    free(base);
    return whole;
}

static bool is_same_place(const char *uri, const char *other)
{
    if (path_in(other) == NULL)
        return false;
    char *here = resolve(path_in(uri));
    char *there = resolve(path_in(other));
    bool is_same = strcmp(here, there) == 0;
    free(here);
    free(there);
    return is_same;
}

static struct store_backend *elsewhere(struct store_backend *backend, const char *uri, struct error *error)
{
    if (path_in(uri) != NULL)
        return folder_backend_open(((struct folder *)backend)->disk, path_in(uri));
    error_set(error, ERROR_FATAL, "%s cannot be reached from the folder %s; give a sink of that kind", uri,
              backend->uri);
    return NULL;
}

static void destroy(struct store_backend *backend)
{
    struct folder *self = (struct folder *)backend;
    pthread_mutex_destroy(&self->lock);
    text_list_free(&self->durable);
    free(self->root);
    free(backend->uri);
    free(self);
}

struct store_backend *folder_backend_open(struct disk *disk, const char *root)
{
    static const struct store_kind kind = {.elsewhere = elsewhere,
                                           .is_same_place = is_same_place,
                                           .get = get,
                                           .read = read_range,
                                           .size = size,
                                           .list = list,
                                           .put = put,
                                           .sync = sync_names,
                                           .publish = publish,
                                           .remove = remove_file,
                                           .open_writer = open_writer,
                                           .destroy = destroy};
    struct folder *self = NEW(struct folder);
    self->disk = disk;
    self->root = resolve(root);
    /* Readers disagree on escapes in a file: URI, and all of them take a bare path as it is. */
    bool is_plain = strpbrk(self->root, "#?%\t\r\n") == NULL;
    self->backend = (struct store_backend){.kind = &kind,
                                           .uri = text_format("%s%s", is_plain ? "file://" : "", self->root)};
    pthread_mutex_init(&self->lock, NULL);
    return &self->backend;
}
