#include "control/store.h"

#include <errno.h>
#include <inttypes.h>

#include "dataplane/sink/flusher.h"
#include "drivers/system/clock.h"
#include "frontier/envelope.h"

#define CHECKPOINT_PATH STATE_FOLDER "/checkpoint"
#define CATALOG_TAG "TIDEMCAT"
#define CATALOG_PREFIX "catalog-"
/* A staged file is read whole to be checked, which a larger one could not be within the memory budget. */
#define CHECKED_BYTES_MAX (256 * MIB)
#define RESTORE_REMEDY "restore the whole sink from a backup, or start a new feed in an empty folder"

struct store store_at(struct disk *disk, const char *root)
{
    return (struct store){.disk = disk, .root = root, .random_id = random_id};
}

void catalog_free(struct catalog *catalog)
{
    buffer_free(&catalog->driver);
    table_summaries_free(&catalog->tables);
}

static char *path_in(const struct store *store, const char *relative)
{
    return text_format("%s/%s", store->root, relative);
}

static char *staged_path(const struct store *store, const char *name)
{
    return text_format("%s/" STAGING_FOLDER "/%s", store->root, name);
}

static char *catalog_path(const struct store *store, uint32_t source, uint64_t commit)
{
    return text_format("%s/" STATE_FOLDER "/" CATALOG_PREFIX "%" PRIu32 "-%" PRIu64, store->root, source,
                       commit);
}

static bool list(const struct store *store, const char *relative, struct text_list *names,
                 struct error *error)
{
    char *path = path_in(store, relative);
    int result = store->disk->list_folder(store->disk, path, names);
    if (result < 0)
        error_set(error, ERROR_FATAL, "cannot list %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    free(path);
    return result == 0;
}

/* A date's folder, or a file of a flat sink. */
static bool looks_published(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    return digits == 33 || (digits == 4 && strlen(name) == 10 && name[4] == '-' && name[7] == '-');
}

/* A new feed's files would mix with the old ones, and break their order. */
static bool check_unused(const struct store *store, struct error *error)
{
    struct text_list names = {0};
    bool unused = list(store, ".", &names, error) && list(store, STATE_FOLDER, &names, error);
    VECTOR_EACH (name, names)
        if (unused && (looks_published(*name) || strncmp(*name, CATALOG_PREFIX, strlen(CATALOG_PREFIX)) == 0))
            unused = error_set(error, ERROR_FATAL,
                               "%s/" CHECKPOINT_PATH
                               " is missing, but the sink holds %s from a feed; " RESTORE_REMEDY,
                               store->root, *name);
    text_list_free(&names);
    return unused;
}

bool store_load(const struct store *store, struct checkpoint *checkpoint, struct error *error)
{
    char *path = path_in(store, CHECKPOINT_PATH);
    struct buffer file = {0};
    int result = store->disk->read_file(store->disk, path, &file);
    bool loaded = false;
    if (result == -ENOENT)
        loaded = check_unused(store, error);
    else if (result < 0)
        error_set(error, ERROR_FATAL, "cannot read %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    else if (!(loaded = checkpoint_decode(checkpoint, buffer_slice(&file), error)))
        error_set(error, ERROR_FATAL, "%s %s", path, error->text);
    buffer_free(&file);
    free(path);
    return loaded;
}

static void code_catalog(struct codec *codec, struct catalog *catalog)
{
    table_summaries_code(codec, &catalog->tables);
    codec_buffer(codec, &catalog->driver);
}

static bool decode_catalog(struct slice file, uint64_t checksum, struct catalog *catalog, struct error *error)
{
    struct slice body;
    if (!envelope_open(file, CATALOG_TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_catalog(&codec, catalog);
    return (codec_finished(&codec) && envelope_checksum(file) == checksum) ||
           error_set(error, ERROR_FATAL, "is not the file that the checkpoint names; " RESTORE_REMEDY);
}

bool store_load_catalog(const struct store *store, const struct source_checkpoint *source,
                        struct catalog *catalog, struct error *error)
{
    if (!source->begun)
        return true;
    char *path = catalog_path(store, source->id, source->catalog_commit);
    struct buffer file = {0};
    int result = store->disk->read_file(store->disk, path, &file);
    bool loaded =
        result == 0 ? decode_catalog(buffer_slice(&file), source->catalog_checksum, catalog, error)
                    : error_set(error, ERROR_FATAL, "cannot be read: %s; " RESTORE_REMEDY, strerror(-result));
    if (!loaded)
        error_set(error, ERROR_FATAL, "%s %s", path, error->text);
    buffer_free(&file);
    free(path);
    return loaded;
}

void store_script_catalog(const struct store *store, struct script *script, struct source_checkpoint *source,
                          uint64_t commit, struct catalog *catalog)
{
    struct buffer file = {0};
    envelope_begin(&file, CATALOG_TAG);
    struct codec codec = codec_writer(&file);
    code_catalog(&codec, catalog);
    source->catalog_checksum = envelope_end(&file);
    source->catalog_commit = commit;
    script_write_file(script, catalog_path(store, source->id, commit), file);
}

void store_script_old_catalog(const struct store *store, struct script *script, uint32_t source,
                              uint64_t commit)
{
    script_remove(script, catalog_path(store, source, commit));
}

void store_script_resolved(const struct store *store, struct script *script, struct committed_file *file,
                           int64_t wall)
{
    char time[TIMESTAMP_TEXT_SIZE];
    struct buffer contents = {0};
    buffer_printf(&contents, "{\"resolved\":\"%s\"}\n", timestamp_format(timestamp_at(wall, 0), time));
    file->bytes = contents.length;
    file->checksum = staged_checksum(0, buffer_slice(&contents));
    script_write_file(script, staged_path(store, file->staged_name), contents);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool has_sorted(const struct text_list *list, const char *text)
{
    return list->count > 0 && bsearch(&text, list->items, list->count, sizeof text, by_text) != NULL;
}

static void add_once(struct text_list *list, const char *text)
{
    if (!text_list_has(list, text))
        text_list_add(list, text);
}

/* `staged` is NULL if every file is there. A folder is durable before a file leaves the staging folder for
 * it, and the file is durable there before the log behind it is released. */
static void script_publication(const struct store *store, struct script *script,
                               const struct checkpoint *checkpoint, const struct text_list *staged)
{
    if (checkpoint->files.count == 0)
        return;
    struct text_list folders = {0};
    struct text_list parents = {0};
    struct text_list targets = {0};
    VECTOR_EACH (file, checkpoint->files) {
        char *folder = text_copy(store->root);
        for (const char *slash = file->final_path; (slash = strchr(slash, '/')) != NULL; slash++) {
            add_once(&parents, folder);
            free(folder);
            folder = text_format("%s/%.*s", store->root, (int)(slash - file->final_path), file->final_path);
            add_once(&folders, folder);
        }
        add_once(&targets, folder);
        free(folder);
    }
    VECTOR_EACH (folder, folders)
        script_make_folder(script, text_copy(*folder));
    VECTOR_EACH (parent, parents)
        script_sync_folder(script, text_copy(*parent));
    VECTOR_EACH (file, checkpoint->files)
        if (staged == NULL || has_sorted(staged, file->staged_name))
            script_rename(script, staged_path(store, file->staged_name), path_in(store, file->final_path));
    VECTOR_EACH (target, targets)
        script_sync_folder(script, text_copy(*target));
    script_sync_folder(script, path_in(store, STAGING_FOLDER));
    text_list_free(&folders);
    text_list_free(&parents);
    text_list_free(&targets);
}

void store_script_checkpoint(const struct store *store, struct script *script, struct checkpoint *checkpoint)
{
    if (checkpoint->files.count > 0)
        script_sync_folder(script, path_in(store, STAGING_FOLDER));
    VECTOR_EACH (source, checkpoint->sources)
        if (source->catalog_commit == checkpoint->commit) {
            script_sync_folder(script, path_in(store, STATE_FOLDER));
            break;
        }
    struct buffer file = {0};
    checkpoint_encode(checkpoint, &file);
    script_write_file(script, path_in(store, CHECKPOINT_PATH ".new"), file);
    script_rename(script, path_in(store, CHECKPOINT_PATH ".new"), path_in(store, CHECKPOINT_PATH));
    script_sync_folder(script, path_in(store, STATE_FOLDER));
    script_publication(store, script, checkpoint, NULL);
}

static void script_unused_catalogs(const struct store *store, struct script *script,
                                   const struct checkpoint *checkpoint, const struct text_list *names)
{
    struct text_list used = {0};
    VECTOR_EACH (source, checkpoint->sources)
        *VECTOR_PUSH(used) = catalog_path(store, source->id, source->catalog_commit);
    VECTOR_EACH (name, *names) {
        char *path = text_format("%s/" STATE_FOLDER "/%s", store->root, *name);
        if (strncmp(*name, CATALOG_PREFIX, strlen(CATALOG_PREFIX)) == 0 && !text_list_has(&used, path))
            script_remove(script, text_copy(path));
        free(path);
    }
    text_list_free(&used);
}

static bool check_staged(const struct store *store, const struct committed_file *file, struct error *error)
{
    char *path = staged_path(store, file->staged_name);
    struct buffer contents = {0};
    buffer_reserve(&contents, file->bytes + 128 * KIB);
    int result = store->disk->read_file(store->disk, path, &contents);
    bool intact = result == 0 && staged_checksum(0, buffer_slice(&contents)) == file->checksum;
    if (!intact)
        error_set(error, ERROR_FATAL, "%s is committed, but %s; " RESTORE_REMEDY, path,
                  result < 0 ? "cannot be read" : "damaged: its checksum does not match");
    buffer_free(&contents);
    free(path);
    return intact;
}

bool store_recover(const struct store *store, struct checkpoint *checkpoint, struct error *error)
{
    struct text_list staged = {0};
    struct text_list state = {0};
    struct script script;
    script_init(&script, store->disk);
    bool recovered = list(store, STAGING_FOLDER, &staged, error) && list(store, STATE_FOLDER, &state, error);
    VECTOR_SORT(staged, by_text);
    VECTOR_EACH (file, checkpoint->files)
        if (recovered && file->bytes <= CHECKED_BYTES_MAX && has_sorted(&staged, file->staged_name))
            recovered = check_staged(store, file, error);
    if (recovered) {
        /* The process that replaced the checkpoint may have died before it made that durable. */
        script_sync_folder(&script, path_in(store, STATE_FOLDER));
        script_publication(store, &script, checkpoint, &staged);
        VECTOR_EACH (name, staged)
            script_remove(&script, staged_path(store, *name));
        script_unused_catalogs(store, &script, checkpoint, &state);
        recovered = script_finish(&script, error);
    }
    checkpoint_clear_files(checkpoint);
    text_list_free(&staged);
    text_list_free(&state);
    return recovered;
}
