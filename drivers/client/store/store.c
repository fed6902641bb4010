#include "drivers/client/store/store.h"

#include "drivers/client/store/backend.h"

struct store {
    struct store_backend *backend;
    bool owns_backend;
    char *folder; /* in the backend */
    char *uri;
    struct store_guard *guard; /* may be NULL */
};

static struct store *store_of(struct store_backend *backend, const char *folder, bool owns_backend)
{
    if (backend == NULL)
        return NULL;
    struct store *self = NEW(struct store);
    *self =
        (struct store){backend, owns_backend, text_copy(folder), store_path_join(backend->uri, folder), NULL};
    return self;
}

struct store *store_open(const char *place, const atomic_bool *must_stop, struct error *error)
{
    return strncasecmp(place, "s3://", strlen("s3://")) == 0
               ? store_of(bucket_backend_open(place, must_stop, error), "", true)
               : store_open_folder(&shared_disk, place);
}

struct store *store_open_folder(struct disk *disk, const char *root)
{
    return store_of(folder_backend_open(disk, root), "", true);
}

struct store *store_open_etcd(const struct etcd_address *address, const struct seal *seal, const char *folder,
                              const atomic_bool *must_stop)
{
    return store_of(etcd_backend_open(address, seal, folder, must_stop), "", true);
}

struct store *store_open_backend(struct store_backend *backend)
{
    return store_of(backend, "", true);
}

void store_set_guard(struct store *self, struct store_guard *guard)
{
    if (self != NULL)
        self->guard = guard;
}

void store_set_pulse(struct store *self, struct pulse pulse)
{
    self->backend->pulse = pulse;
}

struct store *store_within(struct store *self, const char *folder)
{
    char *whole = store_path_join(self->folder, folder);
    struct store *inner = store_of(self->backend, whole, false);
    free(whole);
    store_set_guard(inner, self->guard);
    return inner;
}

struct store *store_elsewhere(struct store *self, const char *uri, struct error *error)
{
    size_t length = strlen(self->uri);
    struct store *other = strncmp(uri, self->uri, length) == 0 && uri[length] == '/'
                              ? store_within(self, uri + length + 1)
                              : store_of(self->backend->kind->elsewhere(self->backend, uri, error), "", true);
    store_set_guard(other, self->guard);
    if (other != NULL && other->owns_backend)
        store_set_pulse(other, self->backend->pulse);
    return other;
}

void store_close(struct store *self)
{
    if (self == NULL)
        return;
    if (self->owns_backend)
        self->backend->kind->destroy(self->backend);
    free(self->folder);
    free(self->uri);
    free(self);
}

const char *store_uri(const struct store *self)
{
    return self->uri;
}

bool store_is_at(const struct store *self, const char *uri)
{
    return strcmp(self->uri, uri) == 0 || self->backend->kind->is_same_place(self->uri, uri);
}

static bool refuse_missing(const struct store *self, const char *path, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "%s/%s is missing or cut short; restore it, and let no other program remove files there",
                     self->uri, path);
}

bool store_get(struct store *self, const char *path, struct buffer *contents, bool *exists,
               struct error *error)
{
    bool is_there = false;
    contents->length = 0;
    char *whole = store_path_join(self->folder, path);
    bool done = self->backend->kind->get(self->backend, whole, contents, &is_there, error);
    free(whole);
    if (exists != NULL)
        *exists = is_there;
    return done && (is_there || exists != NULL || refuse_missing(self, path, error));
}

bool store_read(struct store *self, const char *path, uint64_t offset, size_t length, struct buffer *bytes,
                struct error *error)
{
    size_t start = bytes->length;
    char *whole = store_path_join(self->folder, path);
    bool done = length == 0 || self->backend->kind->read(self->backend, whole, offset, length, bytes, error);
    free(whole);
    done = done && (bytes->length == start + length || refuse_missing(self, path, error));
    bytes->length = done ? bytes->length : start;
    return done;
}

bool store_size(struct store *self, const char *path, int64_t *bytes, struct error *error)
{
    char *whole = store_path_join(self->folder, path);
    bool done = self->backend->kind->size(self->backend, whole, bytes, error);
    free(whole);
    return done;
}

bool store_list(struct store *self, const char *folder, struct text_list *objects, struct text_list *folders,
                struct error *error)
{
    struct text_list unwanted = {0};
    objects = objects != NULL ? objects : &unwanted;
    folders = folders != NULL ? folders : &unwanted;
    char *whole = store_path_join(self->folder, folder);
    bool done = self->backend->kind->list(self->backend, whole, objects, folders, error);
    free(whole);
    text_list_free(&unwanted);
    text_list_sort(objects);
    text_list_sort(folders);
    return done && (self->guard == NULL || self->guard->check(self->guard, error));
}

bool store_put(struct store *self, const char *path, struct slice bytes, struct error *error)
{
    char *whole = store_path_join(self->folder, path);
    bool done = self->backend->kind->put(self->backend, whole, bytes, error);
    free(whole);
    return done;
}

bool store_sync(struct store *self, const char *folder, struct error *error)
{
    char *whole = store_path_join(self->folder, folder);
    bool done = self->backend->kind->sync == NULL || self->backend->kind->sync(self->backend, whole, error);
    free(whole);
    return done;
}

bool store_put_new(struct store *self, const char *path, struct slice bytes, bool *was_there,
                   struct error *error)
{
    char *whole = store_path_join(self->folder, path);
    bool done = self->backend->kind->publish(self->backend, whole, bytes, was_there, error);
    free(whole);
    return done;
}

bool store_get_version(struct store *self, const char *path, struct buffer *contents, char **version,
                       struct error *error)
{
    *version = NULL;
    char *whole = store_path_join(self->folder, path);
    bool done = self->backend->kind->get_version(self->backend, whole, contents, version, error);
    free(whole);
    return done;
}

bool store_swap(struct store *self, const char *path, struct slice bytes, char **version, bool *is_refused,
                struct error *error)
{
    char *whole = store_path_join(self->folder, path);
    bool done = self->backend->kind->swap(self->backend, whole, bytes, version, is_refused, error);
    free(whole);
    return done;
}

/* The version is read before the guard is asked, so it cannot be one that a later writer has made. */
bool store_replace(struct store *self, const char *path, struct slice bytes, struct error *error)
{
    if (self->guard == NULL)
        return store_put_new(self, path, bytes, NULL, error);
    char *version = NULL;
    bool is_refused = false;
    bool done = store_get_version(self, path, NULL, &version, error) &&
                self->guard->check(self->guard, error) &&
                store_swap(self, path, bytes, &version, &is_refused, error);
    free(version);
    return done && (!is_refused || error_set(error, ERROR_TRANSIENT, "%s/%s has changed since it was read",
                                             self->uri, path));
}

bool store_remove(struct store *self, const char *path, struct error *error)
{
    char *whole = store_path_join(self->folder, path);
    bool done = self->backend->kind->remove(self->backend, whole, error);
    free(whole);
    return done;
}

struct store_writer *store_writer_open(struct store *store, const char *path)
{
    char *whole = store_path_join(store->folder, path);
    struct store_writer *writer = store->backend->kind->open_writer(store->backend, whole);
    free(whole);
    return writer;
}

bool store_writer_add(struct store_writer *self, struct slice bytes, struct error *error)
{
    return self->add(self, bytes, error);
}

bool store_writer_finish(struct store_writer *self, struct error *error)
{
    return self->finish(self, error);
}

void store_writer_close(struct store_writer *self)
{
    if (self != NULL)
        self->close(self);
}

bool store_abort_writers(struct store *self, const char *folder, bool (*is_dead)(void *, const char *name),
                         void *context, struct error *error)
{
    const struct store_kind *kind = self->backend->kind;
    char *whole = store_path_join(self->folder, folder);
    bool done =
        kind->abort_writers == NULL || kind->abort_writers(self->backend, whole, is_dead, context, error);
    free(whole);
    return done;
}
