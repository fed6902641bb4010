#include "control/commit/folder/recovery.h"

#include <errno.h>
#include <inttypes.h>

#include "control/commit/folder/restore_signs.h"
#include "dataplane/staging/flusher.h"
#include "drivers/system/log.h"

#define PRUNINGS_MAX 20

struct recovery {
    struct committer *committer;
    const struct sink_folder *sink;
    struct checkpoint *checkpoint;
    struct text_list staged; /* sorted */
    bool was_moved;
    bool must_commit;
    struct error *error;
};

/* Returns 0 or a negative errno. */
static int checksum_file(struct disk *disk, const char *path, uint64_t *checksum)
{
    int descriptor = disk_run(disk, (struct disk_operation){.verb = DISK_OPEN, .path = path});
    struct buffer block = {0};
    struct disk_operation read = {.verb = DISK_READ, .descriptor = descriptor};
    int result = descriptor < 0 ? descriptor : 1;
    for (; result > 0; read.offset += (uint64_t)result) {
        read.length = BLOCK_SIZE - block.length;
        read.into = buffer_reserve(&block, read.length);
        result = disk_run(disk, read);
        block.length += (size_t)GREATER(result, 0);
        if (result == 0 || block.length == BLOCK_SIZE) {
            *checksum = staged_checksum(*checksum, buffer_slice(&block));
            block.length = 0;
        }
    }
    if (descriptor >= 0)
        disk_run(disk, (struct disk_operation){.verb = DISK_CLOSE, .descriptor = descriptor});
    buffer_free(&block);
    return result;
}

static bool check_staged(const struct recovery *self, const struct committed_file *file)
{
    char *path = folder_staged_path(self->sink, file);
    uint64_t checksum = 0;
    int result = checksum_file(self->sink->disk, path, &checksum);
    if (result < 0)
        error_set(self->error, ERROR_FATAL, "cannot read %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    else if (checksum != file->checksum)
        error_set(self->error, ERROR_FATAL,
                  "%s is committed, but damaged: its checksum does not match; restore the whole sink from a "
                  "backup, or remove that file and start the feed again",
                  path);
    free(path);
    return result == 0 && checksum == file->checksum;
}

/* How many of the commit's files may have been published, by its marker. Older formats had none. */
static size_t most_published(const struct recovery *self)
{
    char *prefix = text_format(MARKER_PREFIX "%" PRIu64 "-", self->checkpoint->commit);
    size_t count = self->checkpoint->version < 3 ? SIZE_MAX : 0;
    VECTOR_EACH (name, self->staged)
        if (strncmp(*name, prefix, strlen(prefix)) == 0)
            count = strtoull(*name + strlen(prefix), NULL, 10);
    free(prefix);
    return count;
}

/* Files are published in order, so one that is in the sink speaks for all before it, and one that is staged
 * for all after it. Sets `*lost` to the first that is gone and cannot have been published, or to NULL. */
static bool find_lost_file(const struct recovery *self, const struct committed_file **lost)
{
    const struct committed_files *files = &self->checkpoint->files;
    size_t published = most_published(self);
    for (size_t index = published; index < files->count; index++) {
        char *path = folder_path(self->sink, "%s", files->items[index].final_path);
        int result = folder_do(self->sink, DISK_EXAMINE, text_copy(path));
        if (result == 0)
            published = index + 1;
        else if (result != -ENOENT && result != -ENOTDIR)
            error_set(self->error, ERROR_FATAL, "cannot read %s: %s; %s", path, strerror(-result),
                      disk_remedy(-result));
        free(path);
        if (result != 0 && result != -ENOENT && result != -ENOTDIR)
            return false;
    }
    *lost = NULL;
    for (size_t index = 0; index < files->count && *lost == NULL; index++) {
        if (text_list_has_sorted(&self->staged, files->items[index].staged_name))
            published = 0;
        else if (index >= published)
            *lost = &files->items[index];
    }
    return true;
}

/* The log is not released until a commit is published, so it still has the rows. Without its marker, a writer
 * that is still at that commit cannot go on to publish it. */
static bool undo_commit(struct recovery *self)
{
    int result =
        folder_do(self->sink, DISK_REMOVE, commit_marker_path(self->sink, self->checkpoint->commit, 0));
    if ((result != 0 && result != -ENOENT) || self->checkpoint->is_copy)
        return false;
    struct checkpoint before;
    struct error ignored;
    struct buffer file = {0};
    char *path = commit_undo_path(self->sink, self->checkpoint->commit);
    checkpoint_init(&before);
    bool is_undone = self->sink->disk->read_file(self->sink->disk, path, &file) == 0 &&
                     checkpoint_decode(&before, buffer_slice(&file), &ignored);
    if (is_undone) {
        committed_files_free(&before.files);
        before.commit = self->checkpoint->commit;
        checkpoint_free(self->checkpoint);
        *self->checkpoint = before;
    } else {
        checkpoint_free(&before);
    }
    buffer_free(&file);
    free(path);
    return is_undone;
}

/* Returns whether its commit is undone. */
static bool answer_loss(struct recovery *self, const struct committed_file *lost)
{
    char *path = folder_staged_path(self->sink, lost);
    char *reason =
        text_format("%s was committed, and removed before it was published, so rows are lost; keep "
                    "clean-up jobs out of " STATE_FOLDER ", and " RESCAN_REMEDY,
                    path);
    bool is_undone = undo_commit(self);
    if (is_undone)
        log_warning("%s was removed before it was published; its commit is read from the log again", path);
    else
        checkpoint_note_loss(self->checkpoint, reason);
    free(reason);
    free(path);
    return is_undone;
}

/* Leaves in the checkpoint the files that are to be published now. */
static bool settle_last_commit(struct recovery *self)
{
    struct checkpoint *checkpoint = self->checkpoint;
    struct committed_files *files = &checkpoint->files;
    const struct committed_file *lost = NULL;
    struct sequence sequence;
    sequence_init(&sequence, self->sink->disk);
    /* The process that published some of them may have died before it made that durable. */
    commit_sequence_folders(self->sink, &sequence, files, false);
    commit_sequence_folders(self->sink, &sequence, files, true);
    if (!sequence_finish(&sequence, self->error) || !find_lost_file(self, &lost))
        return false;
    struct committed_files sound = {files->items,
                                    lost != NULL ? (size_t)(lost - files->items) : files->count};
    struct committed_files waiting = {0};
    bool is_intact = true;
    VECTOR_EACH (file, sound)
        if (is_intact && text_list_has_sorted(&self->staged, file->staged_name)) {
            is_intact = check_staged(self, file);
            *VECTOR_PUSH(waiting) = (struct committed_file){
                text_copy(file->staged_name), text_copy(file->final_path), file->bytes, file->checksum};
        }
    manifest_describe(&sound, &self->committer->manifest_lines);
    if (is_intact && lost != NULL && answer_loss(self, lost)) {
        committed_files_free(&waiting);
        buffer_free(&self->committer->manifest_lines);
    }
    committed_files_free(files);
    *files = waiting;
    self->must_commit = true;
    return is_intact;
}

static bool notice_newer_file(struct recovery *self)
{
    struct checkpoint *checkpoint = self->checkpoint;
    int64_t newest_wall = 0;
    char *reason = restore_sign_in_files(self->sink, checkpoint, &newest_wall);
    if (reason == NULL)
        return false;
    checkpoint_note_loss(checkpoint, reason);
    checkpoint->behind_wall = GREATER(checkpoint->behind_wall, newest_wall);
    committed_files_free(&checkpoint->files);
    free(reason);
    return self->must_commit = true;
}

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool remove_leftovers(const struct recovery *self)
{
    const struct sink_folder *sink = self->sink;
    struct text_list names = {0};
    struct text_list used = {0};
    struct sequence sequence;
    sequence_init(&sequence, sink->disk);
    VECTOR_EACH (source, self->checkpoint->sources)
        *VECTOR_PUSH(used) = catalog_file_name(source);
    *VECTOR_PUSH(used) = text_format(PUBLISHED_PREFIX "%" PRIu64, self->committer->published);
    text_list_sort(&used);
    bool is_listed = folder_list(sink, STATE_FOLDER, &names, self->error);
    VECTOR_EACH (name, names)
        if ((has_prefix(*name, CATALOG_PREFIX) || has_prefix(*name, PUBLISHED_PREFIX) ||
             has_prefix(*name, UNDO_PREFIX) || strcmp(*name, CHECKPOINT_NAME ".new") == 0) &&
            !text_list_has_sorted(&used, *name))
            sequence_remove(&sequence, folder_path(sink, STATE_FOLDER "/%s", *name));
    if (self->was_moved)
        sequence_remove(&sequence, folder_path(sink, STATE_FOLDER "/" MOVED_NAME));
    VECTOR_EACH (name, self->staged)
        sequence_remove(&sequence, folder_path(sink, STAGING_FOLDER "/%s", *name));
    text_list_free(&names);
    text_list_free(&used);
    if (!is_listed)
        sequence_clear(&sequence);
    return is_listed && sequence_finish(&sequence, self->error);
}

/* The last writer may have died before it made its renames durable. */
static bool list_staged(struct recovery *self)
{
    const struct sink_folder *sink = self->sink;
    bool is_listed = false;
    bool was_pruned = true; /* by a job that removes empty folders */
    enum error_kind kind_before = self->error->kind;
    for (unsigned tries = 0; !is_listed && was_pruned && tries < PRUNINGS_MAX; tries++) {
        struct sequence sequence;
        sequence_init(&sequence, sink->disk);
        sequence_make_folder(&sequence, folder_path(sink, STAGING_FOLDER));
        sequence_sync_folder(&sequence, folder_path(sink, STATE_FOLDER));
        sequence_sync_folder(&sequence, folder_path(sink, STAGING_FOLDER));
        is_listed = sequence_finish(&sequence, self->error) &&
                    folder_list(sink, STAGING_FOLDER, &self->staged, self->error);
        was_pruned =
            !is_listed && folder_do(sink, DISK_EXAMINE, folder_path(sink, STAGING_FOLDER)) == -ENOENT;
    }
    if (is_listed)
        self->error->kind = kind_before;
    text_list_sort(&self->staged);
    return is_listed;
}

static bool is_published(struct recovery *self)
{
    char *path = commit_published_path(self->sink, self->checkpoint->commit);
    int result = folder_do(self->sink, DISK_EXAMINE, path);
    self->committer->published = result == 0 ? self->checkpoint->commit : 0;
    return result != -ENOENT;
}

static bool settle(struct recovery *self)
{
    struct checkpoint *checkpoint = self->checkpoint;
    if (checkpoint->commit == 0 || notice_newer_file(self) || checkpoint->files.count == 0)
        return true;
    if (!is_published(self))
        return settle_last_commit(self);
    committed_files_free(&checkpoint->files);
    return self->committer->published != 0 ||
           error_set(self->error, ERROR_FATAL, "cannot read %s/" STATE_FOLDER "; %s", self->sink->root,
                     disk_remedy(EIO));
}

static bool was_moved(struct recovery *self)
{
    if (folder_do(self->sink, DISK_EXAMINE, folder_path(self->sink, STATE_FOLDER "/" MOVED_NAME)) != 0)
        return false;
    self->must_commit |= self->checkpoint->is_copy;
    self->checkpoint->is_copy = false;
    return true;
}

bool recover(struct committer *committer, struct checkpoint *checkpoint, uint64_t *epoch, struct error *error)
{
    struct recovery self = {committer, &committer->sink, checkpoint, .error = error};
    committer->manifest = manifest_open(self.sink);
    bool is_sound = folder_load_for_writing(self.sink, checkpoint, &committer->checkpoint, error) &&
                    list_staged(&self) && settle(&self);
    checkpoint->epoch = *epoch = *epoch != 0 ? *epoch : checkpoint->epoch + 1;
    self.was_moved = is_sound && was_moved(&self);
    if (is_sound && self.must_commit) {
        checkpoint->commit++;
        commit_begin(committer, checkpoint);
        is_sound = commit_finish(committer, error);
    }
    is_sound = is_sound && remove_leftovers(&self);
    text_list_free(&self.staged);
    if (!is_sound)
        error->kind = ERROR_FATAL;
    return is_sound;
}
