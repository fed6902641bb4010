/* A store under an S3 prefix. Each call borrows a connection from a pool. */
#include <pthread.h>

#include "drivers/client/aws/credentials.h"
#include "drivers/client/s3/s3.h"
#include "drivers/client/store/backend.h"
#include "drivers/client/store/store.h"

struct bucket {
    struct store_backend backend;
    struct s3_settings settings;
    char *query; /* of the place that it was opened with */
    const atomic_bool *must_stop;
    pthread_mutex_t lock;
    VECTOR(struct s3_client *) idle;
};

struct bucket_writer {
    struct store_writer writer;
    struct store_backend *backend;
    char *path;
    struct s3_upload upload;
    struct buffer part;
};

static struct s3_client *borrow(struct store_backend *backend)
{
    struct bucket *self = (struct bucket *)backend;
    pthread_mutex_lock(&self->lock);
    struct s3_client *client = self->idle.count > 0 ? self->idle.items[--self->idle.count] : NULL;
    pthread_mutex_unlock(&self->lock);
    if (client == NULL)
        client = s3_client_create(&self->settings, self->must_stop);
    s3_client_set_pulse(client, backend->pulse);
    return client;
}

/* Passes on the result of the calls that were made with it. */
static bool give_back(struct store_backend *backend, struct s3_client *client, bool result)
{
    struct bucket *self = (struct bucket *)backend;
    pthread_mutex_lock(&self->lock);
    *VECTOR_PUSH(self->idle) = client;
    pthread_mutex_unlock(&self->lock);
    return result;
}

static bool get(struct store_backend *self, const char *path, struct buffer *contents, bool *exists,
                struct error *error)
{
    struct s3_client *client = borrow(self);
    return give_back(self, client, s3_read(client, path, 0, 0, contents, exists, error));
}

static bool read_range(struct store_backend *self, const char *path, uint64_t offset, size_t length,
                       struct buffer *bytes, struct error *error)
{
    struct s3_client *client = borrow(self);
    bool exists = false;
    return give_back(self, client, s3_read(client, path, offset, length, bytes, &exists, error));
}

static bool size(struct store_backend *self, const char *path, int64_t *bytes, struct error *error)
{
    struct s3_client *client = borrow(self);
    return give_back(self, client, s3_size(client, path, bytes, error));
}

static char *start_of_paths_in(const char *folder)
{
    return text_format("%s%s", folder, *folder != '\0' ? "/" : "");
}

static bool list(struct store_backend *self, const char *folder, struct text_list *objects,
                 struct text_list *folders, struct error *error)
{
    struct s3_client *client = borrow(self);
    char *start = start_of_paths_in(folder);
    struct text_list paths = {0};
    bool done = give_back(self, client, s3_list_folder(client, start, &paths, error));
    VECTOR_EACH (path, paths) {
        char *name = *path + strlen(start);
        char *end = strchrnul(name, '/');
        struct text_list *names = *end == '/' ? folders : objects;
        *end = '\0';
        if (*name != '\0')
            text_list_add(names, name);
    }
    text_list_free(&paths);
    free(start);
    return done;
}

static bool put(struct store_backend *self, const char *path, struct slice bytes, struct error *error)
{
    struct s3_client *client = borrow(self);
    bool is_verified = false;
    return give_back(self, client, s3_put(client, path, bytes, &is_verified, error));
}

static bool publish(struct store_backend *self, const char *path, struct slice bytes, bool *was_there,
                    struct error *error)
{
    if (was_there == NULL)
        return put(self, path, bytes, error);
    /* Some servers ignore the request's condition. */
    int64_t found = -1;
    bool done = size(self, path, &found, error);
    *was_there = found >= 0;
    if (!done || *was_there)
        return done;
    struct s3_client *client = borrow(self);
    done = s3_put_new(client, path, bytes, error);
    *was_there = s3_last_answer(client)->status == 412;
    return give_back(self, client, done);
}

static bool get_version(struct store_backend *self, const char *path, struct buffer *contents, char **version,
                        struct error *error)
{
    struct s3_client *client = borrow(self);
    return give_back(self, client, s3_get_version(client, path, contents, version, error));
}

static bool swap(struct store_backend *self, const char *path, struct slice bytes, char **version,
                 bool *is_refused, struct error *error)
{
    struct s3_client *client = borrow(self);
    return give_back(self, client, s3_swap(client, path, bytes, version, is_refused, error));
}

static bool remove_object(struct store_backend *self, const char *path, struct error *error)
{
    struct s3_client *client = borrow(self);
    return give_back(self, client, s3_delete(client, path, error));
}

static bool send_part(struct bucket_writer *self, struct error *error)
{
    struct s3_client *client = borrow(self->backend);
    bool done = (self->upload.id != NULL || s3_upload_begin(client, &self->upload, error)) &&
                s3_upload_add(client, &self->upload, buffer_slice(&self->part), error);
    self->part.length = 0;
    return give_back(self->backend, client, done);
}

static bool writer_add(struct store_writer *writer, struct slice bytes, struct error *error)
{
    struct bucket_writer *self = (struct bucket_writer *)writer;
    while (bytes.length > 0) {
        if (self->part.length == STORE_PART_SIZE && !send_part(self, error))
            return false;
        size_t taken = LESSER(bytes.length, STORE_PART_SIZE - self->part.length);
        buffer_append(&self->part, bytes.data, taken);
        bytes = slice_after(bytes, taken);
    }
    return true;
}

static bool writer_finish(struct store_writer *writer, struct error *error)
{
    struct bucket_writer *self = (struct bucket_writer *)writer;
    if (self->upload.id == NULL)
        return put(self->backend, self->path, buffer_slice(&self->part), error);
    if (!send_part(self, error))
        return false;
    struct s3_client *client = borrow(self->backend);
    bool is_verified = false;
    return give_back(self->backend, client, s3_upload_complete(client, &self->upload, &is_verified, error));
}

static void writer_close(struct store_writer *writer)
{
    struct bucket_writer *self = (struct bucket_writer *)writer;
    if (self->upload.id != NULL) {
        struct s3_client *client = borrow(self->backend);
        struct error ignored;
        give_back(self->backend, client, s3_abort_uploads(client, self->path, &ignored));
    }
    s3_upload_forget(&self->upload);
    buffer_free(&self->part);
    free(self->path);
    free(self);
}

static struct store_writer *open_writer(struct store_backend *backend, const char *path)
{
    struct bucket_writer *self = NEW(struct bucket_writer);
    self->writer = (struct store_writer){writer_add, writer_finish, writer_close};
    self->backend = backend;
    self->upload.path = self->path = text_copy(path);
    return &self->writer;
}

static bool abort_writers(struct store_backend *self, const char *folder,
                          bool (*is_dead)(void *, const char *name), void *context, struct error *error)
{
    struct s3_client *client = borrow(self);
    char *start = start_of_paths_in(folder);
    bool done = s3_abort_uploads_if(client, start, is_dead, context, error);
    free(start);
    return give_back(self, client, done);
}

/* Hadoop says s3a or s3n. NULL if the URI is not a bucket's. */
static const char *after_scheme(const char *uri)
{
    if (strncmp(uri, "s3", 2) != 0)
        return NULL;
    const char *rest = uri + 2 + (uri[2] == 'a' || uri[2] == 'n');
    return strncmp(rest, "://", 3) == 0 ? rest + 3 : NULL;
}

static bool is_same_place(const char *uri, const char *other)
{
    return after_scheme(other) != NULL && strcmp(after_scheme(uri), after_scheme(other)) == 0;
}

static struct store_backend *elsewhere(struct store_backend *backend, const char *uri, struct error *error)
{
    struct bucket *self = (struct bucket *)backend;
    if (after_scheme(uri) == NULL || strchr(uri, '?') != NULL) {
        error_set(error, ERROR_FATAL, "%s cannot be reached from the bucket %s; give a sink of that kind",
                  uri, backend->uri);
        return NULL;
    }
    char *place = text_format("s3://%s%s", after_scheme(uri), self->query);
    struct store_backend *other = bucket_backend_open(place, self->must_stop, error);
    free(place);
    /* A catalog may give each of a thousand tables a place of its own. */
    if (other != NULL) {
        struct s3_settings *settings = &((struct bucket *)other)->settings;
        aws_credentials_close(settings->credentials);
        settings->credentials = aws_credentials_share(self->settings.credentials);
    }
    return other;
}

static void destroy(struct store_backend *backend)
{
    struct bucket *self = (struct bucket *)backend;
    VECTOR_EACH (client, self->idle)
        s3_client_destroy(*client);
    VECTOR_FREE(self->idle);
    pthread_mutex_destroy(&self->lock);
    s3_settings_free(&self->settings);
    free(self->query);
    free(self);
}

struct store_backend *bucket_backend_open(const char *place, const atomic_bool *must_stop,
                                          struct error *error)
{
    static const struct store_kind kind = {.elsewhere = elsewhere,
                                           .is_same_place = is_same_place,
                                           .get = get,
                                           .read = read_range,
                                           .size = size,
                                           .list = list,
                                           .put = put,
                                           .publish = publish,
                                           .get_version = get_version,
                                           .swap = swap,
                                           .remove = remove_object,
                                           .open_writer = open_writer,
                                           .abort_writers = abort_writers,
                                           .destroy = destroy};
    struct bucket *self = NEW(struct bucket);
    struct remote_uri uri;
    bool is_valid = remote_uri_parse(&uri, place, error) && s3_settings_read(&self->settings, &uri, error);
    remote_uri_free(&uri);
    self->backend = (struct store_backend){.kind = &kind, .uri = self->settings.name};
    self->query = text_copy(strchrnul(place, '?'));
    self->must_stop = must_stop;
    pthread_mutex_init(&self->lock, NULL);
    if (is_valid)
        return &self->backend;
    destroy(&self->backend);
    return NULL;
}
