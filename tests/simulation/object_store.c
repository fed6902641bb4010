#include "tests/simulation/object_store.h"

#include <inttypes.h>

#include "control/handover/head.h"
#include "drivers/client/store/backend.h"
#include "frontier/schema/file_name.h"

struct object_writer {
    struct store_writer writer;
    struct stored_object object;
};

static struct object_store *served;

void object_store_serve(struct object_store *store)
{
    served = store;
}

static void stored_object_free(struct stored_object *object)
{
    free(object->path);
    buffer_free(&object->contents);
}

void object_store_free(struct object_store *self)
{
    VECTOR_EACH (object, self->objects)
        stored_object_free(object);
    VECTOR_EACH (request, self->late) {
        stored_object_free(&request->object);
        free(request->version);
    }
    VECTOR_EACH (file, self->seen) {
        buffer_free(&(*file)->contents);
        free(*file);
    }
    VECTOR_FREE(self->objects);
    VECTOR_FREE(self->late);
    VECTOR_FREE(self->seen);
}

static struct stored_object *find(const char *path)
{
    VECTOR_EACH (object, served->objects)
        if (strcmp(object->path, path) == 0)
            return object;
    return NULL;
}

/* As in S3, the same bytes have the same version. */
static char *version_of(struct slice contents)
{
    return text_format("%016" PRIx64, bytes_hash(contents.data, contents.length, 0));
}

static bool has_version(const char *path, const char *version)
{
    const struct stored_object *object = find(path);
    char *present = object != NULL ? version_of(buffer_slice(&object->contents)) : NULL;
    bool is_same = present == NULL || version == NULL ? present == version : strcmp(present, version) == 0;
    free(present);
    return is_same;
}

static void show_to_checker(const char *path, struct slice contents)
{
    struct node *file = *VECTOR_PUSH(served->seen) = NEW(struct node);
    buffer_assign(&file->contents, contents);
    file->durable_folder = file;
    char *whole = text_format(SINK_ROOT "/%s", path);
    size_t before = served->checker->files.count;
    checker_on_published(served->checker, whole, file);
    world.tallies[served->checker->files.count > before ? SEEN_DELIVERIES : SEEN_REPEATED_DELIVERIES]++;
    free(whole);
}

/* Returns false if its condition refuses it. */
static bool carry_out(enum request_verb verb, const char *path, struct slice contents, const char *version)
{
    bool is_refused = verb == REQUEST_SWAP && !has_version(path, version);
    NARRATE("bucket: %s %s%s", verb == REQUEST_REMOVE ? "remove" : "write", path,
            is_refused ? ": refused" : "");
    if (is_refused)
        return false;
    struct stored_object *object = find(path);
    if (object != NULL) {
        stored_object_free(object);
        VECTOR_REMOVE(served->objects, (size_t)(object - served->objects.items));
    }
    if (verb != REQUEST_REMOVE && served->on_head != NULL && strcmp(path, HEAD_PATH) == 0)
        served->on_head(served->context, contents);
    if (verb != REQUEST_REMOVE && is_published_path(path))
        show_to_checker(path, contents);
    if (verb == REQUEST_REMOVE || (is_published_path(path) && served->reader_deletes && !one_in(4)))
        return true;
    object = VECTOR_PUSH(served->objects);
    object->path = text_copy(path);
    buffer_assign(&object->contents, contents);
    return true;
}

void object_store_catch_up(struct object_store *self)
{
    if (self->late.count == 0)
        return;
    size_t index = draw_below(self->late.count);
    struct late_request request = self->late.items[index];
    VECTOR_REMOVE(self->late, index);
    NARRATE("a late request arrives");
    carry_out(request.verb, request.object.path, buffer_slice(&request.object.contents), request.version);
    stored_object_free(&request.object);
    free(request.version);
}

bool object_store_answers(struct error *error)
{
    return (world.now_ns >= served->down_until_ns && !served->sender->dead &&
            world.now_ns >= served->sender->no_bucket_until_ns && !strikes(FAULT_REQUEST_FAILED)) ||
           error_set(error, ERROR_TRANSIENT, "the bucket does not answer");
}

/* A process that is doomed may die at any request, as at any operation of its disk. */
static bool begin_request(struct error *error)
{
    served->interleave(served->context);
    struct storage *sender = served->sender;
    if (!sender->dead && sender->operations_left > 0)
        sender->dead = --sender->operations_left == 0;
    return object_store_answers(error);
}

static bool change(enum request_verb verb, const char *path, struct slice contents, const char *version,
                   bool *is_refused, struct error *error)
{
    if (!begin_request(error))
        return false;
    if (strikes(FAULT_REQUEST_LATE)) {
        struct late_request *late = VECTOR_PUSH(served->late);
        *late = (struct late_request){
            verb, {.path = text_copy(path)}, version != NULL ? text_copy(version) : NULL};
        buffer_assign(&late->object.contents, contents);
        return error_set(error, ERROR_TRANSIENT, "the bucket does not answer in time");
    }
    *is_refused = !carry_out(verb, path, contents, version);
    return object_store_answers(error);
}

bool object_store_put(const char *path, struct slice contents, struct error *error)
{
    return change(REQUEST_PUT, path, contents, NULL, &(bool){false}, error);
}

static bool put(struct store_backend *self, const char *path, struct slice bytes, struct error *error)
{
    (void)self;
    return object_store_put(path, bytes, error);
}

static bool remove_object(struct store_backend *self, const char *path, struct error *error)
{
    (void)self;
    return change(REQUEST_REMOVE, path, (struct slice){0}, NULL, &(bool){false}, error);
}

static bool swap(struct store_backend *self, const char *path, struct slice bytes, char **version,
                 bool *is_refused, struct error *error)
{
    (void)self;
    if (!change(REQUEST_SWAP, path, bytes, *version, is_refused, error))
        return false;
    if (!*is_refused) {
        free(*version);
        *version = version_of(bytes);
    }
    return true;
}

static bool get_version(struct store_backend *self, const char *path, struct buffer *contents, char **version,
                        struct error *error)
{
    (void)self;
    if (!begin_request(error))
        return false;
    const struct stored_object *object = find(path);
    if (object != NULL && contents != NULL)
        buffer_assign(contents, buffer_slice(&object->contents));
    if (object != NULL)
        *version = version_of(buffer_slice(&object->contents));
    return true;
}

static bool read_range(struct store_backend *self, const char *path, uint64_t offset, size_t length,
                       struct buffer *bytes, struct error *error)
{
    (void)self;
    if (!begin_request(error))
        return false;
    const struct stored_object *object = find(path);
    if (object != NULL && offset < object->contents.length)
        buffer_append(bytes, object->contents.data + offset,
                      LESSER(length, object->contents.length - offset));
    world.tallies[SEEN_FETCHED_OBJECTS]++;
    return true;
}

static bool size(struct store_backend *self, const char *path, int64_t *bytes, struct error *error)
{
    (void)self;
    if (!begin_request(error))
        return false;
    const struct stored_object *object = find(path);
    *bytes = object != NULL ? (int64_t)object->contents.length : -1;
    return true;
}

static bool is_in(const struct stored_object *object, const char *folder)
{
    return strncmp(object->path, folder, strlen(folder)) == 0 && object->path[strlen(folder)] == '/';
}

static bool list(struct store_backend *self, const char *folder, struct text_list *objects,
                 struct text_list *folders, struct error *error)
{
    (void)self, (void)folders;
    if (!begin_request(error))
        return false;
    VECTOR_EACH (object, served->objects)
        if (is_in(object, folder))
            text_list_add(objects, object->path + strlen(folder) + 1);
    return true;
}

static bool writer_add(struct store_writer *writer, struct slice bytes, struct error *error)
{
    (void)error;
    buffer_append(&((struct object_writer *)writer)->object.contents, bytes.data, bytes.length);
    return true;
}

static bool writer_finish(struct store_writer *writer, struct error *error)
{
    const struct stored_object *object = &((struct object_writer *)writer)->object;
    return object_store_put(object->path, buffer_slice(&object->contents), error);
}

static void writer_close(struct store_writer *writer)
{
    stored_object_free(&((struct object_writer *)writer)->object);
    free(writer);
}

static struct store_writer *open_writer(struct store_backend *self, const char *path)
{
    (void)self;
    struct object_writer *writer = NEW(struct object_writer);
    *writer = (struct object_writer){{writer_add, writer_finish, writer_close}, {.path = text_copy(path)}};
    return &writer->writer;
}

static void destroy(struct store_backend *self)
{
    (void)self;
}

struct store *object_store_open(const char *uri, const atomic_bool *must_stop, struct error *error)
{
    (void)uri, (void)must_stop, (void)error;
    static const struct store_kind kind = {.read = read_range,
                                           .size = size,
                                           .list = list,
                                           .put = put,
                                           .get_version = get_version,
                                           .swap = swap,
                                           .remove = remove_object,
                                           .open_writer = open_writer,
                                           .destroy = destroy};
    static char name[] = BUCKET_URI;
    static struct store_backend backend = {.kind = &kind, .uri = name};
    return store_open_backend(&backend);
}
