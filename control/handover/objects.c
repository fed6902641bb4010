#include "control/handover/objects.h"

#include <inttypes.h>

#define PACKED_FILE_MAX MIB
#define PACK_SIZE STORE_PART_SIZE

/* Files that go into one object. */
struct upload {
    char *object; /* empty for the image's `small` */
    VECTOR(struct local_file) files;
    uint64_t bytes;
    struct image_files placed; /* all of them, once it is done */
    struct error *error;       /* NULL unless it has failed */
};

struct filling {
    struct objects *objects;
    struct image *image;
    VECTOR(struct upload) uploads;
    struct upload small;
    struct upload pack;             /* that is not full yet */
    VECTOR(struct buffer) contents; /* of the files that may change */
    atomic_bool has_failed;
};

void local_files_free(struct local_files *files)
{
    VECTOR_EACH (file, *files)
        free(file->path);
    VECTOR_FREE(*files);
}

void objects_free(struct objects *self)
{
    image_files_free(&self->known);
    text_list_free(&self->stored);
}

void objects_forget(struct objects *self)
{
    image_files_free(&self->known);
}

void objects_know(struct objects *self, const struct image *image)
{
    objects_forget(self);
    VECTOR_EACH (file, image->files)
        if (file->object[0] != '\0')
            *VECTOR_PUSH(self->known) = image_file_copy(file);
}

/* None of this writer's is under way. */
static bool is_abandoned(void *context, const char *name)
{
    (void)context, (void)name;
    return true;
}

bool objects_survey(struct objects *self, struct error *error)
{
    struct text_list names = {0};
    if (!store_list(self->store, KEPT_FOLDER, &names, NULL, error)) {
        text_list_free(&names);
        return false;
    }
    struct image_files present = {0};
    VECTOR_EACH (file, self->known)
        if (text_list_has_sorted(&names, file->object))
            *VECTOR_PUSH(present) = image_file_copy(file);
    objects_free(self);
    self->known = present;
    self->stored = names;
    /* They only cost money. A later writer whose upload is hit tries it again. */
    store_abort_writers(self->store, KEPT_FOLDER, is_abandoned, NULL, &(struct error){0});
    return true;
}

static bool add_bytes(struct filling *self, struct store_writer *writer, struct slice bytes,
                      struct error *error)
{
    if (writer == NULL)
        buffer_append(&self->image->small, bytes.data, bytes.length);
    return writer == NULL || store_writer_add(writer, bytes, error);
}

static bool copy_file(struct filling *self, const struct local_file *file, struct store_writer *writer,
                      uint64_t *checksum, struct error *error)
{
    struct hasher *hasher = hasher_start(0);
    struct buffer block = {0};
    bool is_copied = true;
    for (uint64_t offset = 0; is_copied && offset < file->bytes;) {
        block.length = 0;
        is_copied = file->contents.length > 0 ||
                    spool_folder_read(self->objects->spool,
                                      &(struct spooled_file){.path = file->path, .bytes = file->bytes},
                                      offset, MIB, &block, error);
        struct slice bytes = file->contents.length > 0 ? file->contents : buffer_slice(&block);
        hasher_add(hasher, bytes);
        offset += bytes.length;
        is_copied = is_copied && add_bytes(self, writer, bytes, error) &&
                    self->objects->goes_on(self->objects->context, offset > STORE_PART_SIZE, error);
    }
    buffer_free(&block);
    *checksum = hasher_finish(hasher);
    return is_copied;
}

static void run_upload(void *filling, size_t number)
{
    struct filling *self = filling;
    struct upload *upload = &self->uploads.items[number];
    if (self->has_failed)
        return;
    struct error error;
    char *path = text_format(KEPT_FOLDER "/%s", upload->object);
    struct store_writer *writer =
        upload->object[0] != '\0' ? store_writer_open(self->objects->store, path) : NULL;
    bool is_done = true;
    uint64_t offset = 0;
    VECTOR_EACH (file, upload->files) {
        struct image_file *placed = VECTOR_PUSH(upload->placed);
        *placed =
            (struct image_file){text_copy(file->path), file->bytes, 0, text_copy(upload->object), offset};
        is_done = is_done && copy_file(self, file, writer, &placed->checksum, &error);
        offset += file->bytes;
    }
    if (!is_done || (writer != NULL && !(store_writer_finish(writer, &error) &&
                                         self->objects->goes_on(self->objects->context, true, &error)))) {
        image_files_free(&upload->placed);
        *(upload->error = NEW(struct error)) = error;
        self->has_failed = true;
    }
    store_writer_close(writer);
    free(path);
}

/* Takes over the upload. */
static void plan_upload(struct filling *self, struct upload *upload, bool is_small)
{
    struct objects *objects = self->objects;
    upload->object = is_small
                         ? text_copy("")
                         : text_format("%016" PRIx64 "-%" PRIu64, objects->writer, ++objects->last_number);
    if (!is_small)
        text_list_add(&objects->stored, upload->object);
    *VECTOR_PUSH(self->uploads) = *upload;
    *upload = (struct upload){0};
}

static bool load_changing(struct filling *self, struct local_file *file, struct error *error)
{
    struct spool spool = self->objects->spool;
    struct buffer *contents = VECTOR_PUSH(self->contents);
    int result = spool_folder_load(spool, file->path, contents);
    file->contents = buffer_slice(contents);
    file->bytes = contents->length;
    return result == 0 || error_set(error, ERROR_FATAL, "cannot read %s/%s: %s; %s", spool.root, file->path,
                                    strerror(-result), disk_remedy(-result));
}

static void add_file(struct upload *upload, struct local_file file)
{
    *VECTOR_PUSH(upload->files) = file;
    upload->bytes += file.bytes;
}

static void plan_the_rest(struct filling *self)
{
    if (self->small.bytes + self->pack.bytes > self->objects->small_size)
        plan_upload(self, &self->pack, false);
    VECTOR_EACH (file, self->pack.files)
        add_file(&self->small, *file);
    VECTOR_FREE(self->pack.files);
    if (self->small.files.count > 0)
        plan_upload(self, &self->small, true);
}

static bool plan_file(struct filling *self, struct local_file file, struct error *error)
{
    if (file.may_change && !load_changing(self, &file, error))
        return false;
    const struct image_file *known = image_files_find(&self->objects->known, file.path);
    if (known != NULL && known->bytes == file.bytes &&
        (!file.may_change || known->checksum == bytes_hash(file.contents.data, file.contents.length, 0))) {
        *VECTOR_PUSH(self->image->files) = image_file_copy(known);
        return true;
    }
    /* A catalog lasts, and is safest from clean-up jobs in the head. */
    if (!file.may_change && file.contents.length > 0 &&
        self->small.bytes + file.bytes <= self->objects->small_size / 2) {
        add_file(&self->small, file);
        return true;
    }
    struct upload alone = {0};
    struct upload *upload = file.bytes >= PACKED_FILE_MAX ? &alone : &self->pack;
    if (upload->bytes > 0 && upload->bytes + file.bytes > PACK_SIZE)
        plan_upload(self, upload, false);
    add_file(upload, file);
    if (upload == &alone)
        plan_upload(self, upload, false);
    return true;
}

/* Returns whether all were done. */
static bool gather_uploads(struct filling *self, struct error *error)
{
    VECTOR_EACH (upload, self->uploads) {
        VECTOR_EACH (file, upload->placed)
            *VECTOR_PUSH(self->image->files) = *file;
        if (upload->error != NULL)
            *error = *upload->error;
        VECTOR_FREE(upload->placed);
        VECTOR_FREE(upload->files);
        free(upload->object);
        free(upload->error);
    }
    VECTOR_FREE(self->uploads);
    image_files_sort(&self->image->files);
    return !self->has_failed;
}

bool objects_fill(struct objects *self, const struct local_files *files, struct image *image,
                  struct error *error)
{
    struct filling filling = {.objects = self, .image = image};
    VECTOR_EACH (file, *files)
        filling.has_failed = filling.has_failed || !plan_file(&filling, *file, error);
    plan_the_rest(&filling);
    self->in_lanes(filling.uploads.count, run_upload, &filling);
    bool is_filled = gather_uploads(&filling, error);
    /* What has gone up serves the next try. */
    objects_know(self, image);
    VECTOR_EACH (contents, filling.contents)
        buffer_free(contents);
    VECTOR_FREE(filling.contents);
    return is_filled;
}

struct pruning {
    struct store *store;
    struct text_list names; /* each is emptied once its object is gone */
    atomic_bool has_failed;
};

static void remove_object(void *pruning, size_t number)
{
    struct pruning *self = pruning;
    char *path = text_format(KEPT_FOLDER "/%s", self->names.items[number]);
    if (!self->has_failed && store_remove(self->store, path, &(struct error){0}))
        self->names.items[number][0] = '\0';
    else
        self->has_failed = true;
    free(path);
}

void objects_prune(struct objects *self, const struct image *image)
{
    struct text_list needed = {0};
    VECTOR_EACH (file, image->files)
        if (file->object[0] != '\0')
            text_list_add(&needed, file->object);
    text_list_drop_repeats(&needed);
    text_list_sort(&needed);
    struct pruning pruning = {.store = self->store};
    VECTOR_EACH (name, self->stored)
        if (!text_list_has_sorted(&needed, *name))
            text_list_add(&pruning.names, *name);
    self->in_lanes(pruning.names.count, remove_object, &pruning);
    VECTOR_EACH (name, pruning.names)
        if (**name != '\0')
            text_list_add(&needed, *name);
    text_list_free(&pruning.names);
    text_list_free(&self->stored);
    self->stored = needed;
}
