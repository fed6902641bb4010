/* Objects as sealed values of etcd. A version is the revision of an object's key.
 *
 * etcd takes at most 1.5 MiB in a request, so a larger object is first written as parts, under the keys
 * KEY#BASE-RANDOM-NUMBER, and its own key then names them. BASE is the version that the write replaces. So a
 * part whose BASE is below the object's version is either named by it, or can never be named again. */
#include <inttypes.h>
#include <pthread.h>

#include "drivers/client/store/backend.h"
#include "drivers/etcd/keys.h"
#include "drivers/net/cipher/seal.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define PATIENCE_NS (5 * SECOND)
#define PART_SIZE (512 * KIB)
#define PART_MARK '#'

/* A value's first byte. The rest is the sealed object, or what its parts' keys start with. */
enum value_kind {
    VALUE_WHOLE = 'w',
    VALUE_IN_PARTS = 'p',
};

struct etcd_backend {
    struct store_backend backend;
    char *folder;
    const struct seal *seal;
    const atomic_bool *must_stop; /* may be NULL */

    pthread_mutex_t lock; /* guards what follows */
    struct etcd_connection connection;
    bool is_connected;
    struct text_list tidy; /* keys that are known to have no parts */
};

/* One call of the store, which has the connection to itself. */
struct visit {
    struct etcd_backend *store;
    struct etcd_connection *etcd;
    char *key;
};

static bool keeps_waiting(void *backend)
{
    const struct etcd_backend *self = backend;
    return self->must_stop == NULL || !*self->must_stop;
}

/* End it either way. */
static bool visit_begin(struct visit *self, struct store_backend *backend, const char *path,
                        struct error *error)
{
    struct etcd_backend *store = (struct etcd_backend *)backend;
    *self = (struct visit){store, &store->connection, store_path_join(store->folder, path)};
    pthread_mutex_lock(&store->lock);
    store->connection.error = error;
    store->connection.grpc.socket.error = error;
    if (!store->is_connected)
        store->is_connected = etcd_connect_for_keys(self->etcd);
    return store->is_connected;
}

static bool visit_end(struct visit *self, bool is_done)
{
    if (!is_done) {
        struct error *error = self->etcd->error;
        /* The first member's fault stands for all. */
        error_set(error, error->kind == ERROR_NONE ? ERROR_TRANSIENT : error->kind,
                  "the feed's state is in etcd, and no row is sent until that can be used: %.*s",
                  (int)strcspn(error->text, "\n"), error->text);
        etcd_disconnect(self->etcd);
        self->store->is_connected = false;
    }
    pthread_mutex_unlock(&self->store->lock);
    free(self->key);
    return is_done;
}

static bool read_pairs(const struct visit *self, const char *key, enum etcd_reach reach,
                       struct etcd_pairs *pairs)
{
    return etcd_read(self->etcd, key, reach, pairs, &(int64_t){0});
}

static bool read_revision(const struct visit *self, int64_t *revision)
{
    struct etcd_pairs pairs = {0};
    bool is_read = read_pairs(self, self->key, ETCD_ONE_KEY, &pairs);
    *revision = pairs.count > 0 ? pairs.items[0].revision : 0;
    etcd_pairs_free(&pairs);
    return is_read;
}

static bool join_parts(const struct visit *self, struct slice name, struct buffer *sealed)
{
    struct etcd_pairs parts = {0};
    char *start = text_format("%s%c%.*s", self->key, PART_MARK, (int)name.length, (const char *)name.data);
    bool is_read = read_pairs(self, start, ETCD_PREFIX, &parts);
    VECTOR_EACH (part, parts)
        buffer_append(sealed, part->value.data, part->value.length);
    etcd_pairs_free(&parts);
    free(start);
    return is_read;
}

/* Its parts go once it is replaced. */
static bool refuse_unreadable(const struct visit *self, int64_t revision)
{
    int64_t newest = 0;
    if (!read_revision(self, &newest))
        return false;
    return newest != revision
               ? error_set(self->etcd->error, ERROR_TRANSIENT, "%s has changed while it was read", self->key)
               : error_set(
                     self->etcd->error, ERROR_FATAL,
                     "%s is damaged, or was sealed under another secret; restore etcd, or cancel the feed",
                     self->key);
}

static bool open_value(const struct visit *self, const struct etcd_pair *pair, struct buffer *contents)
{
    struct slice value = buffer_slice(&pair->value);
    if (value.length == 0)
        return refuse_unreadable(self, pair->revision);
    bool is_in_parts = value.data[0] == VALUE_IN_PARTS;
    struct slice rest = slice_after(value, 1);
    struct buffer joined = {0};
    buffer_free(contents);
    bool is_open =
        (!is_in_parts || join_parts(self, rest, &joined)) &&
        (seal_open(self->store->seal, self->key, is_in_parts ? buffer_slice(&joined) : rest, contents) ||
         refuse_unreadable(self, pair->revision));
    buffer_free(&joined);
    return is_open;
}

/* The revision is 0 for an object that is missing. `contents` may be NULL. */
static bool fetch(struct store_backend *backend, const char *path, struct buffer *contents, int64_t *revision,
                  struct error *error)
{
    struct visit visit;
    struct etcd_pairs pairs = {0};
    bool is_read = visit_begin(&visit, backend, path, error) &&
                   read_pairs(&visit, visit.key, ETCD_ONE_KEY, &pairs) &&
                   (pairs.count == 0 || contents == NULL || open_value(&visit, pairs.items, contents));
    *revision = is_read && pairs.count > 0 ? pairs.items[0].revision : 0;
    etcd_pairs_free(&pairs);
    return visit_end(&visit, is_read);
}

/* Takes over the key and the value. The revision is 0 unless the object was still at `base`. */
static bool put_if(const struct visit *self, int64_t base, char *key, struct buffer value, int64_t *revision)
{
    struct etcd_transaction transaction = {0};
    etcd_transaction_expect(&transaction, text_copy(self->key), base);
    etcd_transaction_put(&transaction, key, value, 0);
    bool has_answered = etcd_commit(self->etcd, &transaction, revision);
    etcd_transaction_free(&transaction);
    return has_answered;
}

static bool delete_key(const struct visit *self, const char *key)
{
    struct etcd_transaction transaction = {0};
    etcd_transaction_delete(&transaction, text_copy(key));
    bool is_deleted = etcd_commit(self->etcd, &transaction, &(int64_t){0});
    etcd_transaction_free(&transaction);
    return is_deleted;
}

/* Those whose BASE is below the revision, unless they have the name `kept`, which may be NULL. */
static bool delete_parts(const struct visit *self, int64_t revision, const char *kept)
{
    struct etcd_pairs parts = {0};
    char *start = text_format("%s%c", self->key, PART_MARK);
    bool is_done = read_pairs(self, start, ETCD_PREFIX_NAMES, &parts);
    VECTOR_EACH (part, parts) {
        const char *name = part->key + strlen(start);
        if (strtoll(name, NULL, 10) < revision && (kept == NULL || strncmp(name, kept, strlen(kept)) != 0))
            is_done = is_done && delete_key(self, part->key);
    }
    etcd_pairs_free(&parts);
    free(start);
    return is_done;
}

static struct buffer value_of(enum value_kind kind, struct slice rest)
{
    struct buffer value = {0};
    buffer_append_byte(&value, kind);
    buffer_append(&value, rest.data, rest.length);
    return value;
}

static bool write_in_parts(const struct visit *self, int64_t base, struct slice sealed, int64_t *revision)
{
    char *name = text_format("%" PRId64 "-%016" PRIx64 "-", base, random_id());
    text_list_remove(&self->store->tidy, self->key);
    bool has_answered = true;
    *revision = 1;
    for (size_t offset = 0; has_answered && *revision != 0 && offset < sealed.length; offset += PART_SIZE) {
        struct buffer part = {0};
        buffer_append(&part, sealed.data + offset, LESSER(sealed.length - offset, PART_SIZE));
        char *key = text_format("%s%c%s%06zu", self->key, PART_MARK, name, (size_t)(offset / PART_SIZE));
        has_answered = put_if(self, base, key, part, revision);
    }
    has_answered =
        has_answered &&
        (*revision == 0 || put_if(self, base, text_copy(self->key),
                                  value_of(VALUE_IN_PARTS, slice_of(name, strlen(name))), revision)) &&
        (*revision == 0 || delete_parts(self, *revision, name));
    free(name);
    return has_answered;
}

static bool write_whole(const struct visit *self, int64_t base, struct slice sealed, int64_t *revision)
{
    struct text_list *tidy = &self->store->tidy;
    if (!put_if(self, base, text_copy(self->key), value_of(VALUE_WHOLE, sealed), revision))
        return false;
    if (*revision == 0 || base == 0 || text_list_has(tidy, self->key))
        return true;
    if (!delete_parts(self, *revision, NULL))
        return false;
    text_list_add(tidy, self->key);
    return true;
}

/* The revision is 0 unless the object was still at `base`. */
static bool write_object(const struct visit *self, int64_t base, struct slice bytes, int64_t *revision)
{
    struct buffer sealed = seal_close(self->store->seal, self->key, bytes);
    bool has_answered = (sealed.length > PART_SIZE ? write_in_parts : write_whole)(
        self, base, buffer_slice(&sealed), revision);
    buffer_free(&sealed);
    return has_answered;
}

static bool get(struct store_backend *backend, const char *path, struct buffer *contents, bool *exists,
                struct error *error)
{
    int64_t revision = 0;
    bool is_read = fetch(backend, path, contents, &revision, error);
    *exists = revision != 0;
    return is_read;
}

static bool read_range(struct store_backend *backend, const char *path, uint64_t offset, size_t length,
                       struct buffer *bytes, struct error *error)
{
    struct buffer whole = {0};
    bool is_read = get(backend, path, &whole, &(bool){false}, error);
    if (is_read && offset < whole.length)
        buffer_append(bytes, whole.data + offset, LESSER(length, whole.length - offset));
    buffer_free(&whole);
    return is_read;
}

static bool measure(struct store_backend *backend, const char *path, int64_t *bytes, struct error *error)
{
    struct buffer whole = {0};
    bool exists = false;
    bool is_read = get(backend, path, &whole, &exists, error);
    *bytes = exists ? (int64_t)whole.length : -1;
    buffer_free(&whole);
    return is_read;
}

/* An object of which a crash has left only parts is listed too, so that it can be removed. */
static bool list(struct store_backend *backend, const char *folder, struct text_list *objects,
                 struct text_list *folders, struct error *error)
{
    struct visit visit;
    struct etcd_pairs pairs = {0};
    bool is_read = visit_begin(&visit, backend, folder, error);
    char *start = text_format("%s/", visit.key);
    is_read = is_read && read_pairs(&visit, start, ETCD_PREFIX_NAMES, &pairs);
    VECTOR_EACH (pair, pairs) {
        char *name = pair->key + strlen(start);
        char *end = name + strcspn(name, (char[]){'/', PART_MARK, '\0'});
        struct text_list *names = *end == '/' ? folders : objects;
        *end = '\0';
        text_list_add(names, name);
    }
    text_list_drop_repeats(objects);
    text_list_drop_repeats(folders);
    etcd_pairs_free(&pairs);
    free(start);
    return visit_end(&visit, is_read);
}

static bool publish(struct store_backend *backend, const char *path, struct slice bytes, bool *was_there,
                    struct error *error)
{
    struct visit visit;
    int64_t base = 0;
    int64_t revision = 0;
    bool is_done = visit_begin(&visit, backend, path, error) &&
                   (was_there != NULL || read_revision(&visit, &base)) &&
                   write_object(&visit, base, bytes, &revision) &&
                   (revision != 0 || was_there != NULL ||
                    error_set(error, ERROR_TRANSIENT, "another writer has changed %s", visit.key));
    if (was_there != NULL)
        *was_there = revision == 0;
    return visit_end(&visit, is_done);
}

static bool put(struct store_backend *backend, const char *path, struct slice bytes, struct error *error)
{
    return publish(backend, path, bytes, NULL, error);
}

static bool get_version(struct store_backend *backend, const char *path, struct buffer *contents,
                        char **version, struct error *error)
{
    int64_t revision = 0;
    bool is_read = fetch(backend, path, contents, &revision, error);
    *version = revision != 0 ? text_format("%" PRId64, revision) : NULL;
    return is_read;
}

static bool swap(struct store_backend *backend, const char *path, struct slice bytes, char **version,
                 bool *is_refused, struct error *error)
{
    struct visit visit;
    int64_t revision = 0;
    bool has_answered =
        visit_begin(&visit, backend, path, error) &&
        write_object(&visit, *version != NULL ? strtoll(*version, NULL, 10) : 0, bytes, &revision);
    *is_refused = revision == 0;
    if (has_answered && !*is_refused) {
        free(*version);
        *version = text_format("%" PRId64, revision);
    }
    return visit_end(&visit, has_answered);
}

static bool remove_object(struct store_backend *backend, const char *path, struct error *error)
{
    struct visit visit;
    bool is_removed = visit_begin(&visit, backend, path, error) && delete_key(&visit, visit.key) &&
                      delete_parts(&visit, INT64_MAX, NULL);
    return visit_end(&visit, is_removed);
}

/* An object is sealed as a whole, so it is gathered in memory. */
struct gatherer {
    struct store_writer writer;
    struct store_backend *backend;
    char *path;
    struct buffer bytes;
};

static bool gather(struct store_writer *writer, struct slice bytes, struct error *error)
{
    (void)error;
    buffer_append(&((struct gatherer *)writer)->bytes, bytes.data, bytes.length);
    return true;
}

static bool put_gathered(struct store_writer *writer, struct error *error)
{
    struct gatherer *self = (struct gatherer *)writer;
    return put(self->backend, self->path, buffer_slice(&self->bytes), error);
}

static void close_gatherer(struct store_writer *writer)
{
    struct gatherer *self = (struct gatherer *)writer;
    buffer_free(&self->bytes);
    free(self->path);
    free(self);
}

static struct store_writer *open_writer(struct store_backend *backend, const char *path)
{
    struct gatherer *self = NEW(struct gatherer);
    *self = (struct gatherer){{gather, put_gathered, close_gatherer}, backend, text_copy(path), {0}};
    return &self->writer;
}

static struct store_backend *refuse_elsewhere(struct store_backend *backend, const char *uri,
                                              struct error *error)
{
    error_set(error, ERROR_FATAL, "%s lies outside %s", uri, backend->uri);
    return NULL;
}

static bool is_same_place(const char *uri, const char *other)
{
    return strcmp(uri, other) == 0;
}

static void destroy(struct store_backend *backend)
{
    struct etcd_backend *self = (struct etcd_backend *)backend;
    etcd_disconnect(&self->connection);
    pthread_mutex_destroy(&self->lock);
    text_list_free(&self->tidy);
    free(self->folder);
    free(backend->uri);
    free(self);
}

static const struct store_kind etcd_kind = {
    .elsewhere = refuse_elsewhere,
    .is_same_place = is_same_place,
    .get = get,
    .read = read_range,
    .size = measure,
    .list = list,
    .put = put,
    .publish = publish,
    .get_version = get_version,
    .swap = swap,
    .remove = remove_object,
    .open_writer = open_writer,
    .destroy = destroy,
};

/* Its URI names no member, as those may change. */
struct store_backend *etcd_backend_open(const struct etcd_address *address, const struct seal *seal,
                                        const char *folder, const atomic_bool *must_stop)
{
    struct etcd_backend *self = NEW(struct etcd_backend);
    self->backend = (struct store_backend){.kind = &etcd_kind, .uri = text_format("etcd:%s", folder)};
    self->folder = text_copy(folder);
    self->seal = seal;
    self->must_stop = must_stop;
    self->connection.address = address;
    self->connection.waiter = (struct etcd_waiter){keeps_waiting, self, PATIENCE_NS};
    pthread_mutex_init(&self->lock, NULL);
    return &self->backend;
}
