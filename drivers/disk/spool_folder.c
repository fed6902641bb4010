#include "drivers/disk/spool_folder.h"

#include <ctype.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>

#include "drivers/disk/sequence.h"

#define DEPTH_MAX 8
#define FILE_WEIGHT_MIN (64 * KIB)

static int perform(struct spool spool, const char *path, struct disk_operation *operation)
{
    char *location = text_format("%s/%s", spool.root, path);
    operation->path = location;
    int result = disk_perform(spool.disk, operation);
    free(location);
    return result;
}

static struct spooled_file file_at(const char *path, uint64_t bytes)
{
    struct spooled_file file = {.path = text_copy(path), .bytes = bytes};
    struct file_name name;
    if (!is_resolved_path(path))
        file.topic = file_name_topic(path);
    if (file_name_parse(path, &name) == NULL && !name.is_resolved)
        file.schema = name.schema;
    return file;
}

/* `prefix` is empty or ends with a slash. Returns 0 or an errno; what has just been removed is no failure. */
static int gather(struct spool spool, const char *prefix, struct spooled_files *files,
                  struct text_list *folders)
{
    char *location = text_format("%s%s%s", spool.root, *prefix != '\0' ? "/" : "", prefix);
    struct text_list names = {0};
    if (*prefix != '\0')
        location[strlen(location) - 1] = '\0';
    int failure = -spool.disk->list_folder(spool.disk, location, &names);
    if (failure == 0 && folders != NULL)
        text_list_add(folders, location);
    free(location);
    for (size_t index = 0; failure == 0 && index < names.count; index++) {
        if (!isdigit((uint8_t)names.items[index][0]))
            continue;
        char *path = text_format("%s%s", prefix, names.items[index]);
        char *inner = text_format("%s/", path);
        struct disk_operation entry = {.verb = DISK_EXAMINE, .no_follow = true};
        int result = perform(spool, path, &entry);
        if (result < 0)
            failure = result != -ENOENT ? -result : 0;
        else if (entry.is_folder && is_partition_folder(inner))
            failure = gather(spool, inner, files, folders);
        else if (!entry.is_folder && !entry.is_special && is_published_path(path))
            *VECTOR_PUSH(*files) = file_at(path, entry.length);
        free(inner);
        free(path);
    }
    text_list_free(&names);
    return failure != ENOENT || *prefix == '\0' ? failure : 0;
}

struct spooled_file spooled_file_copy(const struct spooled_file *file)
{
    struct spooled_file copy = *file;
    copy.path = text_copy(file->path);
    copy.topic = file->topic != NULL ? text_copy(file->topic) : NULL;
    return copy;
}

void spooled_file_free(struct spooled_file *file)
{
    free(file->path);
    free(file->topic);
}

uint64_t spooled_file_weight(const struct spooled_file *file)
{
    return GREATER(file->bytes, FILE_WEIGHT_MIN);
}

void spooled_files_free(struct spooled_files *files)
{
    VECTOR_EACH (file, *files)
        spooled_file_free(file);
    VECTOR_FREE(*files);
}

struct spool_size spool_folder_measure(struct spool spool)
{
    struct spooled_files files = {0};
    gather(spool, "", &files, NULL);
    struct spool_size size = {.files = files.count};
    VECTOR_EACH (file, files) {
        size.bytes += file->bytes;
        size.weight += spooled_file_weight(file);
    }
    spooled_files_free(&files);
    return size;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct spooled_file *)a)->path, ((const struct spooled_file *)b)->path);
}

void spooled_files_sort(struct spooled_files *files)
{
    VECTOR_SORT(*files, by_path);
}

const struct spooled_file *spooled_files_find(const struct spooled_files *files, const char *path)
{
    struct spooled_file wanted = {.path = (char *)path};
    return files->count > 0 ? bsearch(&wanted, files->items, files->count, sizeof wanted, by_path) : NULL;
}

static bool check_listed(struct spool spool, int failure, struct error *error)
{
    return failure == 0 || error_set(error, ERROR_FATAL, "cannot list %s: %s; check the folder and its disk",
                                     spool.root, strerror(failure));
}

/* A listing may show a new file and miss an older one. But all up to the greatest of a first were there
 * before a second began. */
bool spool_folder_list(struct spool spool, struct spooled_files *files, struct error *error)
{
    struct spooled_files first = {0};
    int failure = gather(spool, "", &first, NULL);
    if (failure == 0 && first.count > 0)
        failure = gather(spool, "", files, NULL);
    VECTOR_SORT(first, by_path);
    VECTOR_SORT(*files, by_path);
    while (first.count > 0 && files->count > 0 &&
           by_path(&files->items[files->count - 1], &first.items[first.count - 1]) > 0)
        spooled_file_free(&files->items[--files->count]);
    spooled_files_free(&first);
    return check_listed(spool, failure, error);
}

int64_t spool_folder_size(struct spool spool, const char *path)
{
    struct disk_operation examine = {.verb = DISK_EXAMINE};
    int result = perform(spool, path, &examine);
    return result < 0 ? result : (int64_t)examine.length;
}

bool spool_folder_read(struct spool spool, const struct spooled_file *file, uint64_t offset, size_t most,
                       struct buffer *bytes, struct error *error)
{
    int descriptor = perform(spool, file->path, &(struct disk_operation){.verb = DISK_OPEN});
    size_t left = LESSER(most, file->bytes - offset);
    int count = descriptor;
    while (descriptor >= 0 && left > 0) {
        struct disk_operation read = {
            .verb = DISK_READ, .descriptor = descriptor, .offset = offset, .length = left};
        read.into = buffer_reserve(bytes, left);
        if ((count = disk_perform(spool.disk, &read)) <= 0)
            break;
        bytes->length += (size_t)count;
        offset += (size_t)count;
        left -= (size_t)count;
    }
    if (descriptor >= 0)
        disk_run(spool.disk, (struct disk_operation){.verb = DISK_CLOSE, .descriptor = descriptor});
    return left == 0 ||
           error_set(error, ERROR_FATAL,
                     "cannot read %s/%s: %s; check the disk, and let nothing else use the folder", spool.root,
                     file->path, count < 0 ? strerror(-count) : "it has shrunk");
}

int spool_folder_load(struct spool spool, const char *path, struct buffer *contents)
{
    char *location = text_format("%s/%s", spool.root, path);
    int result = spool.disk->read_file(spool.disk, location, contents);
    free(location);
    return result;
}

bool spool_folder_replace(struct spool spool, const char *path, struct buffer contents, struct error *error)
{
    struct sequence sequence;
    sequence_init(&sequence, spool.disk);
    sequence_write_file(&sequence, text_format("%s/%s.new", spool.root, path), contents);
    sequence_rename(&sequence, text_format("%s/%s.new", spool.root, path),
                    text_format("%s/%s", spool.root, path));
    sequence_sync_folder(&sequence, text_format("%s/%.*s", spool.root, (int)strcspn(path, "/"), path));
    return sequence_finish(&sequence, error);
}

bool spool_folder_unlink(struct spool spool, const char *path, struct error *error)
{
    int result = perform(spool, path, &(struct disk_operation){.verb = DISK_REMOVE});
    return result == 0 || result == -ENOENT ||
           error_set(error, ERROR_FATAL, "cannot remove %s/%s: %s; check the folder and its disk", spool.root,
                     path, strerror(-result));
}

bool spool_folder_sync(struct spool spool, struct error *error)
{
    struct spooled_files files = {0};
    struct text_list folders = {0};
    int failure = gather(spool, "", &files, &folders);
    struct sequence sequence;
    sequence_init(&sequence, spool.disk);
    VECTOR_EACH (folder, folders)
        sequence_sync_folder(&sequence, text_copy(*folder));
    text_list_free(&folders);
    spooled_files_free(&files);
    return sequence_finish(&sequence, error) && check_listed(spool, failure, error);
}

void spool_folder_prune(struct spool spool, const char *path, const char *next)
{
    for (size_t length = strlen(path); length > 0; length--)
        if (path[length - 1] == '/' && strncmp(path, next, length) != 0) {
            char *folder = text_format("%.*s", (int)length - 1, path);
            perform(spool, folder, &(struct disk_operation){.verb = DISK_REMOVE_FOLDER});
            free(folder);
        }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void spool_folder_remove(const char *path)
{
    nftw(path, remove_entry, DEPTH_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
