#include "control/commit/folder/sink_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "drivers/system/clock.h"
#include "frontier/base/state_file.h"

#define CHECKPOINT_PATH STATE_FOLDER "/" CHECKPOINT_NAME

struct sink_folder sink_folder_at(struct disk *disk, const char *root)
{
    return (struct sink_folder){.disk = disk, .root = root, .random_id = random_id, .boot = boot_id()};
}

char *folder_path(const struct sink_folder *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *relative = text_vformat(format, arguments);
    va_end(arguments);
    char *path = text_format("%s/%s", sink->root, relative);
    free(relative);
    return path;
}

char *folder_staged_path(const struct sink_folder *sink, const struct committed_file *file)
{
    return folder_path(sink, STAGING_FOLDER "/%s", file->staged_name);
}

int folder_do(const struct sink_folder *sink, enum disk_verb verb, char *path)
{
    int result = disk_run(sink->disk, (struct disk_operation){.verb = verb, .path = path});
    free(path);
    return result;
}

int folder_identify(const struct sink_folder *sink, char *path, uint64_t *identity)
{
    struct disk_operation operation = {.verb = DISK_EXAMINE, .path = path};
    disk_perform(sink->disk, &operation);
    *identity = operation.identity;
    free(path);
    return operation.result;
}

int folder_read(const struct sink_folder *sink, const char *state_file, struct buffer *contents)
{
    char *path = folder_path(sink, STATE_FOLDER "/%s", state_file);
    int result = sink->disk->read_file(sink->disk, path, contents);
    free(path);
    return result;
}

bool folder_list(const struct sink_folder *sink, const char *folder, struct text_list *names,
                 struct error *error)
{
    char *path = folder_path(sink, "%s", folder);
    int result = sink->disk->list_folder(sink->disk, path, names);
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
static bool check_unused(const struct sink_folder *sink, struct error *error)
{
    struct text_list names = {0};
    bool unused = folder_list(sink, ".", &names, error) && folder_list(sink, STATE_FOLDER, &names, error);
    VECTOR_EACH (name, names)
        if (unused && (looks_published(*name) || strncmp(*name, CATALOG_PREFIX, strlen(CATALOG_PREFIX)) == 0))
            unused = error_set(error, ERROR_FATAL,
                               "%s/" CHECKPOINT_PATH
                               " is missing, but the sink holds %s from a feed; " RESTORE_REMEDY,
                               sink->root, *name);
    text_list_free(&names);
    return unused;
}

static bool fail_to_read(const struct sink_folder *sink, int result, struct error *error)
{
    return error_set(error, ERROR_FATAL, "cannot read %s/" CHECKPOINT_PATH ": %s; %s", sink->root,
                     strerror(-result), disk_remedy(-result));
}

static bool load(const struct sink_folder *sink, struct checkpoint *checkpoint, struct buffer *file,
                 struct error *error)
{
    int result = folder_read(sink, CHECKPOINT_NAME, file);
    if (result < 0)
        return result == -ENOENT ? check_unused(sink, error) : fail_to_read(sink, result, error);
    return checkpoint_decode(checkpoint, buffer_slice(file), error) ||
           error_set(error, ERROR_FATAL, "%s/" CHECKPOINT_PATH " %s", sink->root, error->text);
}

bool folder_load_checkpoint(const struct sink_folder *sink, struct checkpoint *checkpoint,
                            struct error *error)
{
    struct buffer file = {0};
    bool loaded = load(sink, checkpoint, &file, error);
    buffer_free(&file);
    return loaded;
}

bool folder_load_for_writing(const struct sink_folder *sink, struct checkpoint *checkpoint,
                             struct buffer *file, struct error *error)
{
    if (!load(sink, checkpoint, file, error))
        return false;
    uint64_t identity = 0;
    int result =
        checkpoint->identity != 0 ? folder_identify(sink, folder_path(sink, CHECKPOINT_PATH), &identity) : 0;
    checkpoint->is_copy |= identity != checkpoint->identity;
    return result == 0 || fail_to_read(sink, result, error);
}

char *catalog_file_name(const struct source_checkpoint *source)
{
    return text_format(CATALOG_PREFIX "%" PRIu32 "-%" PRIu64, source->id, source->catalog_commit);
}

bool folder_decode_catalog(const struct sink_folder *sink, const struct source_checkpoint *source, int result,
                           struct slice file, struct catalog *catalog, struct error *error)
{
    if (result == 0 ? catalog_decode(catalog, file, source->catalog_checksum, error)
                    : error_set(error, ERROR_FATAL, "cannot be read: %s; " RESTORE_REMEDY, strerror(-result)))
        return true;
    char *name = catalog_file_name(source);
    error_set(error, ERROR_FATAL, "%s/" STATE_FOLDER "/%s %s", sink->root, name, error->text);
    free(name);
    return false;
}

bool folder_load_catalog(const struct sink_folder *sink, const struct source_checkpoint *source,
                         struct catalog *catalog, struct error *error)
{
    if (!source->begun)
        return true;
    char *name = catalog_file_name(source);
    struct buffer file = {0};
    int result = folder_read(sink, name, &file);
    bool loaded = folder_decode_catalog(sink, source, result, buffer_slice(&file), catalog, error);
    buffer_free(&file);
    free(name);
    return loaded;
}
