#include "drivers/system/spool_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEPTH_MAX 8
#define FILE_WEIGHT_MIN (64 * KIB)

/* `prefix` is empty or ends with a slash. Returns 0 or an errno; what has just been removed is no failure. */
static int gather(const char *root, const char *prefix, struct spooled_files *files)
{
    char *location = text_format("%s/%s", root, prefix);
    DIR *folder = opendir(location);
    int failure = folder == NULL && (errno != ENOENT || *prefix == '\0') ? errno : 0;
    free(location);
    if (folder == NULL)
        return failure;
    for (const struct dirent *entry; failure == 0 && (errno = 0, entry = readdir(folder)) != NULL;) {
        struct stat status;
        if (!isdigit((uint8_t)entry->d_name[0]))
            continue;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            failure = errno != ENOENT ? errno : 0;
            continue;
        }
        char *path = text_format("%s%s%s", prefix, entry->d_name, S_ISDIR(status.st_mode) ? "/" : "");
        if (S_ISREG(status.st_mode) && is_published_path(path))
            *VECTOR_PUSH(*files) = (struct spooled_file){text_copy(path), (uint64_t)status.st_size};
        else if (is_partition_folder(path))
            failure = gather(root, path, files);
        free(path);
    }
    failure = failure != 0 ? failure : errno;
    closedir(folder);
    return failure;
}

void spooled_files_free(struct spooled_files *files)
{
    VECTOR_EACH (file, *files)
        free(file->path);
    VECTOR_FREE(*files);
}

struct spool_size spool_folder_measure(const char *root)
{
    struct spooled_files files = {0};
    gather(root, "", &files);
    struct spool_size size = {.files = files.count};
    VECTOR_EACH (file, files) {
        size.bytes += file->bytes;
        size.weight += GREATER(file->bytes, FILE_WEIGHT_MIN);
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

/* A listing may show a new file and miss an older one. But all up to the greatest of a first were there
 * before a second began. */
bool spool_folder_list(const char *root, struct spooled_files *files, struct error *error)
{
    struct spooled_files first = {0};
    int failure = gather(root, "", &first);
    if (failure == 0 && first.count > 0)
        failure = gather(root, "", files);
    VECTOR_SORT(first, by_path);
    VECTOR_SORT(*files, by_path);
    while (first.count > 0 && files->count > 0 &&
           by_path(&files->items[files->count - 1], &first.items[first.count - 1]) > 0)
        free(files->items[--files->count].path);
    spooled_files_free(&first);
    return failure == 0 || error_set(error, ERROR_FATAL, "cannot list %s: %s; check the folder and its disk",
                                     root, strerror(failure));
}

int64_t spool_folder_size(const char *root, const char *path)
{
    char *location = text_format("%s/%s", root, path);
    struct stat status;
    int64_t size = stat(location, &status) == 0 ? status.st_size : -errno;
    free(location);
    return size;
}

bool spool_folder_read(const char *root, const struct spooled_file *file, uint64_t offset, size_t most,
                       struct buffer *bytes, struct error *error)
{
    char *location = text_format("%s/%s", root, file->path);
    int descriptor = open(location, O_RDONLY | O_CLOEXEC);
    size_t left = LESSER(most, file->bytes - offset);
    ssize_t count = descriptor;
    while (descriptor >= 0 && left > 0 &&
           (count = pread(descriptor, buffer_reserve(bytes, left), left, (off_t)offset)) > 0) {
        bytes->length += (size_t)count;
        offset += (size_t)count;
        left -= (size_t)count;
    }
    if (left > 0)
        error_set(error, ERROR_FATAL,
                  "cannot read %s: %s; check the disk, and let nothing else use the folder", location,
                  count < 0 ? strerror(errno) : "it has shrunk");
    if (descriptor >= 0)
        close(descriptor);
    free(location);
    return left == 0;
}

bool spool_folder_unlink(const char *root, const char *path, struct error *error)
{
    char *location = text_format("%s/%s", root, path);
    bool is_gone = unlink(location) == 0 || errno == ENOENT ||
                   error_set(error, ERROR_FATAL, "cannot remove %s: %s; check the folder and its disk",
                             location, strerror(errno));
    free(location);
    return is_gone;
}

bool spool_folder_sync(const char *root, struct error *error)
{
    int descriptor = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_synced = (descriptor >= 0 && syncfs(descriptor) == 0) ||
                     error_set(error, ERROR_FATAL, "cannot sync %s: %s; check the folder and its disk", root,
                               strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return is_synced;
}

void spool_folder_prune(const char *root, const char *path, const char *next)
{
    for (size_t length = strlen(path); length > 0; length--)
        if (path[length - 1] == '/' && strncmp(path, next, length) != 0) {
            char *location = text_format("%s/%.*s", root, (int)length, path);
            rmdir(location);
            free(location);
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
