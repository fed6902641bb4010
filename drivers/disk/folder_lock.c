#include "drivers/disk/folder_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/disk/posix.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

/* A killed process keeps its lock until the kernel has finished with its writes. */
#define LOCK_PATIENCE_NS SECOND

static int sync_folder(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == EACCES ? 0 : -errno;
    int result = fsync(descriptor) == 0 ? 0 : -errno;
    close(descriptor);
    return result;
}

int folder_make_all(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
    if (errno != ENOENT)
        return -errno;
    char *copy = text_copy(path);
    const char *parent = dirname(copy);
    int result = strcmp(parent, path) == 0 ? -ENOENT : folder_make_all(parent);
    if (result == 0)
        result = mkdir(path, FOLDER_MODE) == 0 || errno == EEXIST ? sync_folder(parent) : -errno;
    free(copy);
    return result;
}

/* Takes over the descriptor. */
static int lock(int descriptor)
{
    if (descriptor < 0)
        return -errno;
    int64_t deadline = clock_steady_ns() + LOCK_PATIENCE_NS;
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        int failure = errno;
        if (failure != EWOULDBLOCK || clock_steady_ns() > deadline) {
            close(descriptor);
            return -failure;
        }
        clock_sleep_ns(10 * MILLISECOND);
    }
    return descriptor;
}

int folder_lock(const char *path)
{
    return lock(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int file_lock(const char *path)
{
    return lock(open(path, O_RDWR | O_CREAT | O_CLOEXEC, FILE_MODE));
}

bool lock_is_at(int descriptor, const char *path)
{
    struct stat held;
    struct stat found;
    return fstat(descriptor, &held) == 0 && stat(path, &found) == 0 && held.st_dev == found.st_dev &&
           held.st_ino == found.st_ino;
}
