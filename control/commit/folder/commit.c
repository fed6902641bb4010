#include "control/commit/folder/commit.h"

#include <errno.h>
#include <inttypes.h>

#include "control/commit/folder/fence.h"
#include "control/commit/folder/restore_signs.h"
#include "dataplane/staging/flusher.h"
#include "frontier/base/state_file.h"

#define MARKER_TEXT "Tidemark needs this file to tell what it has published.\n"

void committer_init(struct committer *self, struct sink_folder sink)
{
    *self = (struct committer){.sink = sink};
    sequence_init(&self->sequence, sink.disk);
}

static void forget_commit(struct committer *self)
{
    sequence_clear(&self->sequence);
    buffer_free(&self->new_checkpoint);
    buffer_free(&self->manifest_lines);
    kept_files_free(&self->new_catalogs);
    committed_files_free(&self->files);
    free(self->restore_sign);
    self->restore_sign = NULL;
    self->stage = COMMITTER_IDLE;
}

void committer_free(struct committer *self)
{
    forget_commit(self);
    buffer_free(&self->checkpoint);
    kept_files_free(&self->catalogs);
}

bool committer_load_catalog(struct committer *self, const struct source_checkpoint *source,
                            struct catalog *catalog, struct error *error)
{
    struct kept_file file = {.name = catalog_file_name(source)};
    int result = folder_read(&self->sink, file.name, &file.contents);
    bool is_sound = result != -ENOENT ? folder_decode_catalog(&self->sink, source, result,
                                                              buffer_slice(&file.contents), catalog, error)
                                      : error_set(error, ERROR_TRANSIENT, "%s/" STATE_FOLDER "/%s is missing",
                                                  self->sink.root, file.name);
    kept_files_set(&self->catalogs, source->id, file);
    if (!is_sound)
        kept_files_set(&self->catalogs, source->id, (struct kept_file){0});
    return is_sound;
}

char *commit_marker_path(const struct sink_folder *sink, uint64_t commit, size_t count)
{
    return folder_path(sink, STAGING_FOLDER "/" MARKER_PREFIX "%" PRIu64 "-%zu", commit, count);
}

static char *marker_path(const struct committer *self, size_t count)
{
    return commit_marker_path(&self->sink, self->number, count);
}

char *commit_published_path(const struct sink_folder *sink, uint64_t commit)
{
    return folder_path(sink, STATE_FOLDER "/" PUBLISHED_PREFIX "%" PRIu64, commit);
}

char *commit_undo_path(const struct sink_folder *sink, uint64_t commit)
{
    return folder_path(sink, STATE_FOLDER "/" UNDO_PREFIX "%" PRIu64 "-%016" PRIx64, commit, sink->boot);
}

static struct buffer copy_of(struct slice bytes)
{
    struct buffer copy = {0};
    buffer_assign(&copy, bytes);
    return copy;
}

static void sequence_marker(struct committer *self, char *path)
{
    sequence_append(&self->sequence, path, copy_of(slice_of(MARKER_TEXT, strlen(MARKER_TEXT))));
}

static void sequence_undo_marker(struct committer *self)
{
    if (self->can_be_undone)
        sequence_append(&self->sequence, commit_undo_path(&self->sink, self->number),
                        copy_of(buffer_slice(&self->checkpoint)));
}

static void sequence_kept_file(struct committer *self, const char *name, const struct buffer *contents)
{
    sequence_write_file(&self->sequence, fence_path(&self->sink, name), copy_of(buffer_slice(contents)));
}

static void sequence_into_place(struct committer *self, const char *name)
{
    sequence_rename(&self->sequence, fence_path(&self->sink, name),
                    folder_path(&self->sink, STATE_FOLDER "/%s", name));
}

void commit_add_catalog(struct committer *self, struct source_checkpoint *source, uint64_t commit,
                        struct catalog *catalog)
{
    struct kept_file file = {0};
    source->catalog_commit = commit;
    source->catalog_checksum = catalog_encode(catalog, &file.contents);
    file.name = catalog_file_name(source);
    sequence_kept_file(self, file.name, &file.contents);
    sequence_into_place(self, file.name);
    kept_files_set(&self->new_catalogs, source->id, file);
}

void commit_add_file(struct committer *self, struct committed_file *file, struct buffer contents)
{
    file->bytes = contents.length;
    file->checksum = staged_checksum(0, buffer_slice(&contents));
    sequence_write_file(&self->sequence, folder_staged_path(&self->sink, file), contents);
}

void commit_begin(struct committer *self, struct checkpoint *checkpoint)
{
    INVARIANT(self->stage == COMMITTER_IDLE && checkpoint->commit > self->number);
    const struct sink_folder *sink = &self->sink;
    self->stage = COMMITTER_PREPARING;
    self->number = checkpoint->commit;
    self->restore_sign = restore_sign_in_checkpoint(sink, buffer_slice(&self->checkpoint));
    checkpoint_encode(checkpoint, &self->new_checkpoint);
    self->files = checkpoint->files;
    checkpoint->files = (struct committed_files){0};
    /* Recovery's own commit has lines already, and nothing to go back to. */
    self->can_be_undone = self->files.count > 0 && self->manifest_lines.length == 0;
    if (self->can_be_undone)
        manifest_describe(&self->files, &self->manifest_lines);
    sequence_make_empty(&self->sequence, fence_path(sink, CHECKPOINT_NAME));
    if (self->files.count > 0) {
        sequence_undo_marker(self);
        sequence_marker(self, marker_path(self, 0));
        sequence_sync_folder(&self->sequence, folder_path(sink, STAGING_FOLDER));
    }
    if (self->new_catalogs.count > 0)
        sequence_sync_folder(&self->sequence, folder_path(sink, STATE_FOLDER));
    sequence_examine(&self->sequence, fence_path(sink, CHECKPOINT_NAME), 0);
}

static void begin_recording(struct committer *self)
{
    checkpoint_set_identity(&self->new_checkpoint, sequence_last_identity(&self->sequence));
    sequence_clear(&self->sequence);
    self->stage = COMMITTER_RECORDING;
    sequence_kept_file(self, CHECKPOINT_NAME, &self->new_checkpoint);
    VECTOR_EACH (file, self->files)
        sequence_examine(&self->sequence, folder_staged_path(&self->sink, file), file->bytes);
    sequence_into_place(self, CHECKPOINT_NAME);
    sequence_sync_folder(&self->sequence, folder_path(&self->sink, STATE_FOLDER));
}

static void add_once(struct text_list *list, const char *text)
{
    if (!text_list_has(list, text))
        text_list_add(list, text);
}

void commit_sequence_folders(const struct sink_folder *sink, struct sequence *sequence,
                             const struct committed_files *files, bool is_after)
{
    struct text_list folders = {0};
    struct text_list synced = {0};
    VECTOR_EACH (file, *files) {
        char *folder = text_copy(sink->root);
        for (const char *slash = file->final_path; (slash = strchr(slash, '/')) != NULL; slash++) {
            if (!is_after)
                add_once(&synced, folder);
            free(folder);
            folder = folder_path(sink, "%.*s", (int)(slash - file->final_path), file->final_path);
            add_once(&folders, folder);
        }
        if (is_after)
            add_once(&synced, folder);
        free(folder);
    }
    VECTOR_EACH (folder, folders)
        if (!is_after)
            sequence_make_folder(sequence, text_copy(*folder));
    VECTOR_EACH (folder, synced)
        sequence_sync_folder(sequence, text_copy(*folder));
    text_list_free(&folders);
    text_list_free(&synced);
}

static void sequence_manifest(struct committer *self)
{
    if (self->manifest_lines.length > 0)
        manifest_sequence_append(&self->manifest, &self->sink, &self->sequence, self->manifest_lines);
    self->manifest_lines = (struct buffer){0};
}

/* A folder is durable before a file leaves the staging folder for it, and the file is durable there before
 * the log behind it is released. The manifest waits for the first file, after which nothing is undone. */
static void sequence_publication(struct committer *self)
{
    const struct sink_folder *sink = &self->sink;
    struct sequence *sequence = &self->sequence;
    commit_sequence_folders(sink, sequence, &self->files, false);
    sequence_remove(sequence, commit_undo_path(sink, self->number));
    sequence_rename(sequence, marker_path(self, 0), marker_path(self, self->files.count));
    VECTOR_EACH (file, self->files) {
        INVARIANT(file == self->files.items || strcmp(file[-1].final_path, file->final_path) < 0);
        sequence_rename(sequence, folder_staged_path(sink, file), folder_path(sink, "%s", file->final_path));
        sequence_manifest(self);
    }
    commit_sequence_folders(sink, sequence, &self->files, true);
    sequence_rename(sequence, marker_path(self, self->files.count),
                    commit_published_path(sink, self->number));
    sequence_sync_folder(sequence, folder_path(sink, STAGING_FOLDER));
    if (self->published != 0)
        sequence_remove(sequence, commit_published_path(sink, self->published));
}

static void begin_publishing(struct committer *self)
{
    sequence_clear(&self->sequence);
    self->stage = COMMITTER_PUBLISHING;
    if (self->files.count > 0)
        sequence_publication(self);
    sequence_manifest(self);
    for (size_t source = 0; source < LESSER(self->new_catalogs.count, self->catalogs.count); source++)
        if (self->new_catalogs.items[source].name != NULL && self->catalogs.items[source].name != NULL)
            sequence_remove(&self->sequence,
                            folder_path(&self->sink, STATE_FOLDER "/%s", self->catalogs.items[source].name));
}

static void adopt_new_state(struct committer *self)
{
    buffer_assign(&self->checkpoint, buffer_slice(&self->new_checkpoint));
    VECTOR_EACH (file, self->new_catalogs)
        if (file->name != NULL) {
            kept_files_set(&self->catalogs, (size_t)(file - self->new_catalogs.items), *file);
            *file = (struct kept_file){0};
        }
}

/* A rename that reports an error may have happened all the same. */
static bool is_unpublished(const struct committer *self, const struct committed_file *file, int failure)
{
    const struct sink_folder *sink = &self->sink;
    if (folder_do(sink, DISK_EXAMINE, folder_staged_path(sink, file)) == 0)
        return true;
    return failure == ENOENT &&
           folder_do(sink, DISK_EXAMINE, folder_path(sink, "%s", file->final_path)) == -ENOENT;
}

/* Leaves markers that say exactly how far the publication got. If that fails, they are still true. */
static void mark_progress(struct committer *self)
{
    size_t renames = sequence_count_done(&self->sequence, DISK_RENAME);
    size_t count = LESSER(renames - (renames > 0), self->files.count);
    int failure = self->sequence.failure;
    sequence_clear(&self->sequence);
    if (count == self->files.count) {
        commit_sequence_folders(&self->sink, &self->sequence, &self->files, true);
        if (failure == ENOENT && count > 0)
            sequence_marker(self, commit_published_path(&self->sink, self->number));
    } else if (is_unpublished(self, &self->files.items[count], failure)) {
        if (count == 0) {
            sequence_remove(&self->sequence, commit_undo_path(&self->sink, self->number));
            sequence_undo_marker(self);
        }
        if (renames > 0)
            sequence_rename(&self->sequence, marker_path(self, self->files.count), marker_path(self, count));
    }
    struct error ignored;
    if (count < self->files.count || failure == ENOENT)
        sequence_finish(&self->sequence, &ignored);
}

static void fail(struct committer *self, struct error *error)
{
    *error = self->sequence.error;
    bool is_removal = self->sequence.failure == ENOENT;
    bool has_replaced_checkpoint =
        self->stage == COMMITTER_PUBLISHING ||
        (self->stage == COMMITTER_RECORDING && sequence_count_done(&self->sequence, DISK_RENAME) > 0);
    if (is_removal)
        error_set(error, ERROR_TRANSIENT, "%s was removed or changed before it was published",
                  sequence_failed_path(&self->sequence));
    if (fence_check(&self->sink, error) && self->stage == COMMITTER_PUBLISHING)
        mark_progress(self);
    if (has_replaced_checkpoint)
        adopt_new_state(self);
}

enum commit_status commit_poll(struct committer *self, struct error *error)
{
    if (self->restore_sign != NULL) {
        if (fence_check(&self->sink, error))
            error_set(error, ERROR_SINK_BEHIND, "%s", self->restore_sign);
        forget_commit(self);
        return COMMIT_FAILED;
    }
    enum sequence_status status = SEQUENCE_RUNNING;
    while ((status = sequence_poll(&self->sequence)) == SEQUENCE_DONE && self->stage != COMMITTER_PUBLISHING)
        (self->stage == COMMITTER_PREPARING ? begin_recording : begin_publishing)(self);
    if (status == SEQUENCE_RUNNING)
        return COMMIT_RUNNING;
    if (status == SEQUENCE_FAILED)
        fail(self, error);
    else
        adopt_new_state(self);
    if (status == SEQUENCE_DONE && self->files.count > 0)
        self->published = self->number;
    forget_commit(self);
    return status == SEQUENCE_DONE ? COMMIT_DONE : COMMIT_FAILED;
}

bool commit_finish(struct committer *self, struct error *error)
{
    enum commit_status status = COMMIT_RUNNING;
    while ((status = commit_poll(self, error)) == COMMIT_RUNNING)
        disk_wait(self->sink.disk);
    return status == COMMIT_DONE;
}

static bool is_gone(const struct committer *self, const char *name)
{
    return folder_do(&self->sink, DISK_TOUCH, folder_path(&self->sink, STATE_FOLDER "/%s", name)) == -ENOENT;
}

static bool write_checkpoint_again(struct committer *self, struct error *error)
{
    uint64_t identity = 0;
    sequence_make_empty(&self->sequence, fence_path(&self->sink, CHECKPOINT_NAME));
    if (!sequence_finish(&self->sequence, error))
        return false;
    folder_identify(&self->sink, fence_path(&self->sink, CHECKPOINT_NAME), &identity);
    if (state_file_version(buffer_slice(&self->checkpoint)) == STATE_VERSION)
        checkpoint_set_identity(&self->checkpoint, identity);
    sequence_kept_file(self, CHECKPOINT_NAME, &self->checkpoint);
    sequence_into_place(self, CHECKPOINT_NAME);
    return true;
}

static bool check_not_restored(const struct committer *self, struct error *error)
{
    char *sign = restore_sign_in_checkpoint(&self->sink, buffer_slice(&self->checkpoint));
    if (sign == NULL && (sign = restore_sign_in_markers(&self->sink, self->published)) == NULL)
        return true;
    error_set(error, ERROR_SINK_BEHIND, "%s", sign);
    free(sign);
    return false;
}

bool committer_keep_state(struct committer *self, struct error *error)
{
    INVARIANT(self->stage == COMMITTER_IDLE);
    const struct sink_folder *sink = &self->sink;
    if (!fence_check(sink, error) || !check_not_restored(self, error))
        return false;
    if (self->checkpoint.length > 0 && is_gone(self, CHECKPOINT_NAME) && !write_checkpoint_again(self, error))
        return false;
    VECTOR_EACH (file, self->catalogs)
        if (file->name != NULL && is_gone(self, file->name)) {
            sequence_kept_file(self, file->name, &file->contents);
            sequence_into_place(self, file->name);
        }
    if (self->published != 0 &&
        folder_do(sink, DISK_TOUCH, commit_published_path(sink, self->published)) == -ENOENT)
        sequence_marker(self, commit_published_path(sink, self->published));
    is_gone(self, LOCK_NAME);
    is_gone(self, DELIVERY_NAME);
    if (self->sequence.steps.count > 0)
        sequence_sync_folder(&self->sequence, folder_path(sink, STATE_FOLDER));
    return sequence_finish(&self->sequence, error);
}
