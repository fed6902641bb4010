#include "control/spool/audit.h"

#include <errno.h>
#include <inttypes.h>

#include "control/commit/folder/sink_folder.h"
#include "control/spool/loss.h"
#include "control/spool/manifests.h"

#define CHECKPOINT_PATH STATE_FOLDER "/" CHECKPOINT_NAME

/* A spool as of one checkpoint, while its feed goes on. */
struct audit {
    struct spool spool;
    struct checkpoint checkpoint;
    uint64_t published;          /* the files that have left the staging folder */
    const char *first_staged;    /* the path that the next one will have, or NULL */
    struct spooled_files files;  /* those of them that are there, and not delivered */
    struct spooled_files listed; /* in the manifests, and not delivered */
};

static void audit_free(struct audit *self)
{
    checkpoint_free(&self->checkpoint);
    spooled_files_free(&self->files);
    spooled_files_free(&self->listed);
}

/* Without the file, its commit is 0. */
static bool load_checkpoint(struct audit *self, struct error *error)
{
    checkpoint_free(&self->checkpoint);
    checkpoint_init(&self->checkpoint);
    char *path = text_format("%s/" CHECKPOINT_PATH, self->spool.root);
    struct buffer file = {0};
    int result = spool_folder_load(self->spool, CHECKPOINT_PATH, &file);
    bool loaded = result == -ENOENT;
    if (result < 0 && !loaded)
        error_set(error, ERROR_FATAL, "cannot read %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    else if (!loaded && !(loaded = checkpoint_decode(&self->checkpoint, buffer_slice(&file), error)))
        error_set(error, ERROR_FATAL, "%s %s", path, error->text);
    buffer_free(&file);
    free(path);
    return loaded;
}

/* A checkpoint is stored before its files are published, one by one. */
static bool count_published(struct audit *self, const char *delivered, struct error *error)
{
    const struct checkpoint *checkpoint = &self->checkpoint;
    self->published = checkpoint->published_files;
    bool is_readable = true;
    for (size_t index = 0; index < checkpoint->files.count && self->first_staged == NULL && is_readable;
         index++) {
        const struct committed_file *file = &checkpoint->files.items[index];
        char *path = text_format(STAGING_FOLDER "/%s", file->staged_name);
        int64_t size =
            strcmp(file->final_path, delivered) > 0 ? spool_folder_size(self->spool, path) : -ENOENT;
        if (size >= 0) {
            self->first_staged = file->final_path;
            self->published -= checkpoint->files.count - index;
        } else if (size != -ENOENT) {
            is_readable = error_set(error, ERROR_FATAL, "cannot read %s/%s: %s; %s", self->spool.root, path,
                                    strerror((int)-size), disk_remedy((int)-size));
        }
        free(path);
    }
    return is_readable;
}

static bool is_counted(const struct audit *self, const char *path)
{
    const char *last = self->checkpoint.last_path;
    return self->first_staged != NULL ? strcmp(path, self->first_staged) < 0
                                      : last == NULL || strcmp(path, last) <= 0;
}

/* A crash can leave, or bring back, files that are recorded as delivered. */
static bool list_undelivered(struct audit *self, const char *delivered, struct error *error)
{
    struct spooled_files all = {0};
    bool listed = spool_folder_list(self->spool, &all, error);
    spooled_files_free(&self->files);
    VECTOR_EACH (file, all)
        if (strcmp(file->path, delivered) <= 0)
            listed = listed && spool_folder_unlink(self->spool, file->path, error);
        else if (is_counted(self, file->path))
            *VECTOR_PUSH(self->files) = spooled_file_copy(file);
    spooled_files_free(&all);
    return listed;
}

static bool check_feed(const struct audit *self, uint64_t feed_id, struct error *error)
{
    return feed_id == 0 || self->checkpoint.commit == 0 || self->checkpoint.feed_id == feed_id ||
           error_set(error, ERROR_FATAL, "%s now holds another feed's state; give each feed its own folder",
                     self->spool.root);
}

/* Free it either way. */
static bool audit_begin(struct audit *self, struct spool spool, uint64_t feed_id, const char *delivered,
                        struct error *error)
{
    *self = (struct audit){.spool = spool};
    checkpoint_init(&self->checkpoint);
    if (!load_checkpoint(self, error) || !check_feed(self, feed_id, error))
        return false;
    /* A feed that has counted no file has none, or those of an older release, unless it has just begun to. */
    if (self->checkpoint.last_path == NULL &&
        (!list_undelivered(self, delivered, error) || !load_checkpoint(self, error)))
        return false;
    if (self->checkpoint.commit == 0 && (self->files.count > 0 || delivered[0] != '\0'))
        return error_set(error, ERROR_TRANSIENT,
                         "%s/" CHECKPOINT_PATH " is missing; let nothing else use the folder", spool.root);
    if (self->checkpoint.last_path == NULL)
        return true;
    return count_published(self, delivered, error) && list_undelivered(self, delivered, error);
}

/* Where no manifest has its size: no published file is empty. */
static bool is_cut(const struct audit *self, const struct spooled_file *file)
{
    const struct spooled_file *listed = spooled_files_find(&self->listed, file->path);
    return listed != NULL ? listed->bytes != file->bytes : file->bytes == 0;
}

static bool refuse_cut(struct spool spool, const char *path, struct error *error)
{
    error_set(error, ERROR_FATAL, "%s/%s was cut or changed before it was delivered, so its rows are lost",
              spool.root, path);
    return spool_loss_store(spool, "", error);
}

static bool refuse_removed(struct spool spool, const char *path, uint64_t others, struct error *error)
{
    char *more = others > 0 ? text_format(", and so are those of %" PRIu64 " more", others) : text_copy("");
    error_set(error, ERROR_FATAL, "%s/%s was removed before it was delivered, so its rows are lost%s",
              spool.root, path, more);
    free(more);
    return spool_loss_store(spool, "", error);
}

static bool refuse_missing(const struct audit *self, uint64_t count, const char *delivered,
                           struct error *error)
{
    VECTOR_EACH (file, self->listed)
        if (is_counted(self, file->path) && spooled_files_find(&self->files, file->path) == NULL)
            return refuse_removed(self->spool, file->path, count - 1, error);
    error_set(
        error, ERROR_FATAL, "%s has lost %" PRIu64 " of the files from %s up to %s, which were not delivered",
        self->spool.root, count, delivered[0] != '\0' ? delivered : "the first", self->checkpoint.last_path);
    return spool_loss_store(self->spool, "", error);
}

/* More are there than are counted where an older release published some, or one is put back. */
static bool check_whole(struct audit *self, struct delivery_record *record, struct error *error)
{
    int64_t missing = (int64_t)(self->published - self->files.count) - record->files;
    if (missing > 0 || self->files.count > 0)
        self->listed = spool_manifests_read(self->spool, record->delivered);
    if (missing > 0 && self->checkpoint.last_path != NULL)
        return refuse_missing(self, (uint64_t)missing, record->delivered, error);
    record->files += missing;
    VECTOR_EACH (file, self->files)
        if (is_cut(self, file))
            return refuse_cut(self->spool, file->path, error);
    return true;
}

bool spool_audit(struct spool spool, uint64_t feed_id, struct delivery_record *record,
                 struct spooled_files *files, struct error *error)
{
    struct spool_loss loss;
    if (spool_loss_load(&loss, spool)) {
        error_set(error, ERROR_FATAL, "%s", loss.text);
        spool_loss_free(&loss);
        return false;
    }
    struct audit audit;
    bool is_sound =
        audit_begin(&audit, spool, feed_id, record->delivered, error) && check_whole(&audit, record, error);
    *files = audit.files;
    audit.files = (struct spooled_files){0};
    audit_free(&audit);
    return is_sound;
}

uint64_t spool_feed_id(struct spool spool)
{
    struct error ignored;
    struct audit audit = {.spool = spool};
    checkpoint_init(&audit.checkpoint);
    uint64_t feed_id = load_checkpoint(&audit, &ignored) ? audit.checkpoint.feed_id : 0;
    audit_free(&audit);
    return feed_id;
}

bool spool_format(struct spool spool, struct file_format *format)
{
    struct audit audit = {.spool = spool};
    checkpoint_init(&audit.checkpoint);
    bool has_begun = load_checkpoint(&audit, &(struct error){0}) && audit.checkpoint.start != 0;
    *format = audit.checkpoint.format;
    audit_free(&audit);
    return has_begun;
}

bool spool_audit_file(struct spool spool, const struct spooled_file *file, struct error *error)
{
    int64_t size = spool_folder_size(spool, file->path);
    if (size == -ENOENT)
        return refuse_removed(spool, file->path, 0, error);
    return size < 0 || (uint64_t)size == file->bytes || refuse_cut(spool, file->path, error);
}

/* Where the bucket has gone another way than the spool, the spool's rows would repeat some of its own. */
static bool may_stay(const struct audit *self, const struct spooled_file *file, const char *newest_path)
{
    return !is_resolved_file(file) && !is_cut(self, file) && strcmp(file->path, newest_path) > 0 &&
           (newest_path[0] == '\0' || spooled_files_find(&self->files, newest_path) != NULL);
}

bool spool_write_off(struct spool spool, struct delivery_record *record, struct error *error)
{
    struct spool_loss loss;
    if (!spool_loss_load(&loss, spool))
        return true;
    struct audit audit;
    bool is_done = audit_begin(&audit, spool, 0, record->delivered, error);
    audit.listed = spool_manifests_read(spool, record->delivered);
    record->files = (int64_t)audit.published;
    VECTOR_EACH (file, audit.files)
        if (may_stay(&audit, file, loss.newest_path))
            record->files--;
        else
            is_done = is_done && spool_folder_unlink(spool, file->path, error);
    if (strcmp(loss.newest_path, record->delivered) > 0) {
        free(record->delivered);
        record->delivered = text_copy(loss.newest_path);
    }
    audit_free(&audit);
    spool_loss_free(&loss);
    return is_done && spool_folder_sync(spool, error) && delivery_record_store(record, spool, error) &&
           spool_loss_remove(spool, error);
}
