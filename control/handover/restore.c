#include "control/handover/restore.h"

#include <errno.h>

#include "control/spool/loss.h"
#include "drivers/system/log.h"

#define CHECKPOINT_PATH STATE_FOLDER "/" CHECKPOINT_NAME
#define BLOCK_BYTES STORE_PART_SIZE

struct restore {
    struct keeper *keeper;
    struct spool spool;
    struct store *store;
    const struct image *image;
    struct delivery_record record;
    struct text_list folders; /* that it has made or written in */
    const char *lost;         /* the first file of which the sink has no good copy */

    /* Small files share an object, so the last block that was read may have the next. */
    const char *object;
    uint64_t block_offset;
    struct buffer block;
};

static char *location_of(const struct restore *self, const char *path)
{
    return text_format("%s/%s", self->spool.root, path);
}

static bool is_wanted(const struct restore *self, const char *path)
{
    return !is_published_path(path) || strcmp(path, self->record.delivered) > 0;
}

/* Files appear in order, so the newest that is there speaks for all before it. */
static bool skip_published_in(struct restore *self, struct store *store, struct error *error)
{
    const struct image_files *files = &self->image->files;
    size_t end = files->count;
    for (; end > 0 && is_published_path(files->items[end - 1].path); end--) {
        int64_t bytes = -1;
        if (!store_size(store, files->items[end - 1].path, &bytes, error) ||
            !self->keeper->objects.goes_on(self->keeper, true, error))
            return false;
        if (bytes == (int64_t)files->items[end - 1].bytes)
            break;
    }
    for (const struct image_file *file = files->items; end > 0 && file < files->items + end; file++) {
        if (!is_published_path(file->path))
            continue;
        delivery_record_advance(&self->record, file->path, 1);
        if (is_resolved_path(file->path))
            self->record.resolved = file_name_wall(file->path);
    }
    return true;
}

static bool skip_published(struct restore *self, struct error *error)
{
    const struct keeper *keeper = self->keeper;
    if (keeper->files_uri == NULL)
        return skip_published_in(self, self->store, error);
    struct store *store = keeper->settings.open_store(keeper->files_uri, keeper->user.must_stop, error);
    bool is_done = store != NULL && skip_published_in(self, store, error);
    store_close(store);
    return is_done;
}

static bool has_already(const struct restore *self, const char *path)
{
    const struct image_file *file = image_files_find(&self->image->files, path);
    if (file == NULL || !is_wanted(self, path) ||
        spool_folder_size(self->spool, path) != (int64_t)file->bytes)
        return false;
    struct spooled_file local = {.path = file->path, .bytes = file->bytes};
    struct hasher *hasher = hasher_start(0);
    struct buffer block = {0};
    bool is_read = true;
    for (uint64_t offset = 0; is_read && offset < file->bytes; offset += BLOCK_BYTES) {
        block.length = 0;
        is_read = spool_folder_read(self->spool, &local, offset, BLOCK_BYTES, &block, &(struct error){0});
        hasher_add(hasher, buffer_slice(&block));
    }
    buffer_free(&block);
    return hasher_finish(hasher) == file->checksum && is_read;
}

static void note_folder(struct restore *self, const char *path, size_t length)
{
    char *folder = text_format("%s/%.*s", self->spool.root, (int)length, path);
    if (!text_list_has(&self->folders, folder))
        text_list_add(&self->folders, folder);
    free(folder);
}

/* The lock and the note stay, and so do the folders. A writer's own is left to the next writer. */
static bool clear_state(struct restore *self, const char *folder, struct error *error)
{
    struct text_list names = {0};
    bool is_cleared = folder_list(&(struct sink_folder){.disk = self->spool.disk, .root = self->spool.root},
                                  folder, &names, error);
    note_folder(self, folder, strlen(folder));
    for (size_t index = 0; is_cleared && index < names.count; index++) {
        char *path = text_format("%s/%s", folder, names.items[index]);
        char *location = location_of(self, path);
        struct disk_operation entry = {.verb = DISK_EXAMINE, .path = location, .no_follow = true};
        if (disk_perform(self->spool.disk, &entry) == 0 && entry.is_folder)
            is_cleared = clear_state(self, path, error);
        else if (strcmp(path, CACHE_NOTE_PATH) != 0 && strcmp(path, STATE_FOLDER "/" LOCK_NAME) != 0 &&
                 !has_already(self, path))
            is_cleared = spool_folder_unlink(self->spool, path, error);
        free(location);
        free(path);
    }
    text_list_free(&names);
    return is_cleared;
}

static bool clear_folder(struct restore *self, struct error *error)
{
    struct spooled_files files = {0};
    bool is_cleared = spool_folder_unlink(self->spool, CHECKPOINT_PATH, error) &&
                      clear_state(self, STATE_FOLDER, error) && spool_folder_list(self->spool, &files, error);
    VECTOR_EACH (file, files)
        is_cleared = is_cleared &&
                     (has_already(self, file->path) || spool_folder_unlink(self->spool, file->path, error));
    spooled_files_free(&files);
    return is_cleared && spool_folder_sync(self->spool, error);
}

/* Gives the file's bytes from `offset` on, or some of them; none if its object is gone or cut. */
static bool fetch(struct restore *self, const struct image_file *file, uint64_t offset, struct slice *bytes,
                  struct error *error)
{
    uint64_t start = file->offset + offset;
    if (file->object[0] == '\0') {
        *bytes = slice_of(self->image->small.data + start, file->bytes - offset);
        return true;
    }
    if (self->object == NULL || strcmp(self->object, file->object) != 0 || start < self->block_offset ||
        start >= self->block_offset + self->block.length) {
        char *path = text_format(KEPT_FOLDER "/%s", file->object);
        int64_t size = -1;
        self->object = file->object;
        self->block_offset = start;
        self->block.length = 0;
        bool is_read = store_size(self->store, path, &size, error) &&
                       (size <= (int64_t)start ||
                        store_read(self->store, path, start, LESSER((uint64_t)size - start, BLOCK_BYTES),
                                   &self->block, error)) &&
                       self->keeper->objects.goes_on(self->keeper, true, error);
        free(path);
        if (!is_read)
            return false;
    }
    *bytes = self->block.length > 0 ? slice_after(buffer_slice(&self->block), start - self->block_offset)
                                    : (struct slice){0};
    bytes->length = LESSER(bytes->length, file->bytes - offset);
    return true;
}

static bool make_folders(struct restore *self, const char *path, struct error *error)
{
    struct sequence sequence;
    sequence_init(&sequence, self->spool.disk);
    for (const char *slash = path; (slash = strchr(slash, '/')) != NULL; slash++) {
        sequence_make_folder(&sequence, text_format("%s/%.*s", self->spool.root, (int)(slash - path), path));
        note_folder(self, path, (size_t)(slash - path));
    }
    return sequence_finish(&sequence, error);
}

static bool check_written(int result, const char *location, struct error *error)
{
    return result >= 0 || error_set(error, ERROR_FATAL, "cannot write %s: %s; %s", location,
                                    strerror(-result), disk_remedy(-result));
}

static int write_all(struct disk *disk, int descriptor, uint64_t offset, struct slice bytes)
{
    while (bytes.length > 0) {
        int count = disk_run(disk, (struct disk_operation){.verb = DISK_WRITE,
                                                           .descriptor = descriptor,
                                                           .data = bytes.data,
                                                           .offset = offset,
                                                           .length = bytes.length});
        if (count <= 0)
            return count < 0 ? count : -EIO;
        offset += (uint64_t)count;
        bytes = slice_after(bytes, (size_t)count);
    }
    return 0;
}

/* Sets `is_sound` if the sink has given the right bytes. */
static bool download(struct restore *self, const struct image_file *file, bool *is_sound, struct error *error)
{
    struct disk *disk = self->spool.disk;
    char *location = location_of(self, file->path);
    int descriptor = disk_run(disk, (struct disk_operation){.verb = DISK_CREATE, .path = location});
    bool is_done = check_written(descriptor, location, error);
    struct hasher *hasher = hasher_start(0);
    struct slice bytes = {.length = 1};
    for (uint64_t offset = 0; is_done && bytes.length > 0 && offset < file->bytes; offset += bytes.length)
        if ((is_done = fetch(self, file, offset, &bytes, error) &&
                       check_written(write_all(disk, descriptor, offset, bytes), location, error)))
            hasher_add(hasher, bytes);
    *is_sound = hasher_finish(hasher) == file->checksum;
    is_done =
        is_done &&
        check_written(disk_run(disk, (struct disk_operation){.verb = DISK_SYNC, .descriptor = descriptor}),
                      location, error);
    if (descriptor >= 0)
        disk_run(disk, (struct disk_operation){.verb = DISK_CLOSE, .descriptor = descriptor});
    /* What could not be synced may still read as right, and must not be taken for durable. */
    if (!is_done)
        disk_run(disk, (struct disk_operation){.verb = DISK_REMOVE, .path = location});
    free(location);
    return is_done;
}

/* A feed names a catalog that is missing by itself. */
static bool restore_file(struct restore *self, const struct image_file *file, struct error *error)
{
    bool is_sound = true;
    if (!is_wanted(self, file->path))
        return true;
    if (!make_folders(self, file->path, error) ||
        (spool_folder_size(self->spool, file->path) < 0 && !download(self, file, &is_sound, error)))
        return false;
    if (is_sound)
        return true;
    log_warning("%s%s/" KEPT_FOLDER "/%s, which has the feed's %s, is missing or damaged",
                self->keeper->settings.label, store_uri(self->store), file->object, file->path);
    if (self->lost == NULL && strstr(file->path, STATE_FOLDER "/" CATALOG_PREFIX) != file->path)
        self->lost = file->path;
    return spool_folder_unlink(self->spool, file->path, error);
}

static bool store_state(struct restore *self, struct error *error)
{
    struct sequence sequence;
    sequence_init(&sequence, self->spool.disk);
    sequence_sync_folder(&sequence, text_copy(self->spool.root));
    VECTOR_EACH (folder, self->folders)
        sequence_sync_folder(&sequence, text_copy(*folder));
    if (!sequence_finish(&sequence, error) || !delivery_record_store(&self->record, self->spool, error))
        return false;
    if (self->lost != NULL) {
        error_set(
            error, ERROR_FATAL,
            "%s has lost the feed's %s, so rows are lost; keep lifecycle rules and clean-up jobs out of "
            "its " STATE_FOLDER,
            store_uri(self->store), self->lost);
        spool_loss_store(self->spool, "", error);
    }
    struct buffer checkpoint = {0};
    buffer_assign(&checkpoint, buffer_slice(&self->image->checkpoint));
    return spool_folder_replace(self->spool, CHECKPOINT_PATH, checkpoint, error);
}

bool restore_folder(struct keeper *keeper, struct error *error)
{
    struct restore self = {.keeper = keeper,
                           .spool = keeper->settings.spool,
                           .store = keeper->tenure.store,
                           .image = &keeper->tenure.head.image};
    bool is_restored = (delivery_record_decode(&self.record, buffer_slice(&self.image->record), error) ||
                        error_set(error, ERROR_FATAL, "the record in %s/" HEAD_PATH " %s",
                                  store_uri(self.store), error->text)) &&
                       skip_published(&self, error) && clear_folder(&self, error);
    VECTOR_EACH (file, self.image->files)
        is_restored = is_restored && restore_file(&self, file, error);
    is_restored = is_restored && store_state(&self, error);
    delivery_record_free(&self.record);
    text_list_free(&self.folders);
    buffer_free(&self.block);
    return is_restored;
}
