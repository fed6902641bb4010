#include "control/commit/folder/sink_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "drivers/system/clock.h"
#include "frontier/base/state_file.h"

#define CHECKPOINT_PATH STATE_FOLDER "/" CHECKPOINT_NAME
#define CATALOG_TAG "TIDEMCAT"
#define RESTORE_REMEDY "restore the whole sink from a backup, or start a new feed in an empty folder"

struct store store_at(struct disk *disk, const char *root)
{
    return (struct store){.disk = disk, .root = root, .random_id = random_id, .boot = boot_id()};
}

char *store_path(const struct store *store, const char *format, ...)
{
    char *relative = NULL;
    va_list arguments;
    va_start(arguments, format);
    INVARIANT(vasprintf(&relative, format, arguments) >= 0);
    va_end(arguments);
    char *path = text_format("%s/%s", store->root, relative);
    free(relative);
    return path;
}

char *store_staged_path(const struct store *store, const struct committed_file *file)
{
    return store_path(store, STAGING_FOLDER "/%s", file->staged_name);
}

int store_do(const struct store *store, enum disk_verb verb, char *path)
{
    int result = disk_run(store->disk, (struct disk_operation){.verb = verb, .path = path});
    free(path);
    return result;
}

int store_identify(const struct store *store, char *path, uint64_t *identity)
{
    struct disk_operation operation = {.verb = DISK_EXAMINE, .path = path};
    disk_perform(store->disk, &operation);
    *identity = operation.identity;
    free(path);
    return operation.result;
}

int store_read(const struct store *store, const char *state_file, struct buffer *contents)
{
    char *path = store_path(store, STATE_FOLDER "/%s", state_file);
    int result = store->disk->read_file(store->disk, path, contents);
    free(path);
    return result;
}

bool store_list(const struct store *store, const char *folder, struct text_list *names, struct error *error)
{
    char *path = store_path(store, "%s", folder);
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
    bool unused = store_list(store, ".", &names, error) && store_list(store, STATE_FOLDER, &names, error);
    VECTOR_EACH (name, names)
        if (unused && (looks_published(*name) || strncmp(*name, CATALOG_PREFIX, strlen(CATALOG_PREFIX)) == 0))
            unused = error_set(error, ERROR_FATAL,
                               "%s/" CHECKPOINT_PATH
                               " is missing, but the sink holds %s from a feed; " RESTORE_REMEDY,
                               store->root, *name);
    text_list_free(&names);
    return unused;
}

static bool fail_to_read(const struct store *store, int result, struct error *error)
{
    return error_set(error, ERROR_FATAL, "cannot read %s/" CHECKPOINT_PATH ": %s; %s", store->root,
                     strerror(-result), disk_remedy(-result));
}

static bool load(const struct store *store, struct checkpoint *checkpoint, struct buffer *file,
                 struct error *error)
{
    int result = store_read(store, CHECKPOINT_NAME, file);
    if (result < 0)
        return result == -ENOENT ? check_unused(store, error) : fail_to_read(store, result, error);
    return checkpoint_decode(checkpoint, buffer_slice(file), error) ||
           error_set(error, ERROR_FATAL, "%s/" CHECKPOINT_PATH " %s", store->root, error->text);
}

bool store_load(const struct store *store, struct checkpoint *checkpoint, struct error *error)
{
    struct buffer file = {0};
    bool loaded = load(store, checkpoint, &file, error);
    buffer_free(&file);
    return loaded;
}

bool store_load_for_writing(const struct store *store, struct checkpoint *checkpoint, struct buffer *file,
                            struct error *error)
{
    if (!load(store, checkpoint, file, error))
        return false;
    uint64_t identity = 0;
    int result =
        checkpoint->identity != 0 ? store_identify(store, store_path(store, CHECKPOINT_PATH), &identity) : 0;
    checkpoint->is_copy |= identity != checkpoint->identity;
    return result == 0 || fail_to_read(store, result, error);
}

void catalog_free(struct catalog *catalog)
{
    buffer_free(&catalog->driver);
    table_summaries_free(&catalog->tables);
}

static void code_catalog(struct codec *codec, struct catalog *catalog)
{
    table_summaries_code(codec, &catalog->tables);
    codec_buffer(codec, &catalog->driver);
}

uint64_t catalog_encode(struct catalog *catalog, struct buffer *file)
{
    state_file_begin(file, CATALOG_TAG);
    struct codec codec = codec_writer(file);
    code_catalog(&codec, catalog);
    return state_file_end(file);
}

char *catalog_file_name(const struct source_checkpoint *source)
{
    return text_format(CATALOG_PREFIX "%" PRIu32 "-%" PRIu64, source->id, source->catalog_commit);
}

static bool decode_catalog(struct slice file, uint64_t checksum, struct catalog *catalog, struct error *error)
{
    struct slice body;
    if (!state_file_open(file, CATALOG_TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_catalog(&codec, catalog);
    return (codec_finished(&codec) && state_file_checksum(file) == checksum) ||
           error_set(error, ERROR_FATAL, "is not the file that the checkpoint names; " RESTORE_REMEDY);
}

bool store_decode_catalog(const struct store *store, const struct source_checkpoint *source, int result,
                          struct slice file, struct catalog *catalog, struct error *error)
{
    if (result == 0 ? decode_catalog(file, source->catalog_checksum, catalog, error)
                    : error_set(error, ERROR_FATAL, "cannot be read: %s; " RESTORE_REMEDY, strerror(-result)))
        return true;
    char *name = catalog_file_name(source);
    error_set(error, ERROR_FATAL, "%s/" STATE_FOLDER "/%s %s", store->root, name, error->text);
    free(name);
    return false;
}

bool store_load_catalog(const struct store *store, const struct source_checkpoint *source,
                        struct catalog *catalog, struct error *error)
{
    if (!source->begun)
        return true;
    char *name = catalog_file_name(source);
    struct buffer file = {0};
    int result = store_read(store, name, &file);
    bool loaded = store_decode_catalog(store, source, result, buffer_slice(&file), catalog, error);
    buffer_free(&file);
    free(name);
    return loaded;
}
