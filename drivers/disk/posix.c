#include "drivers/disk/posix.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int posix_open_flags(const struct disk_operation *operation)
{
    if (operation->verb == DISK_OPEN_FOLDER)
        return O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    if (operation->verb == DISK_OPEN)
        return O_RDONLY | O_CLOEXEC;
    if (operation->verb == DISK_APPEND)
        return O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    return O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | (operation->direct ? O_DIRECT : 0);
}

/* Inode numbers are used again, and not every file system records a time of birth. */
static int examine(struct disk_operation *operation)
{
    struct statx status;
    int flags = operation->no_follow ? AT_SYMLINK_NOFOLLOW : 0;
    if (statx(AT_FDCWD, operation->path, flags, STATX_TYPE | STATX_SIZE | STATX_INO | STATX_BTIME, &status) !=
        0)
        return -1;
    int64_t birth[2] = {status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
    operation->is_folder = S_ISDIR(status.stx_mode);
    operation->is_special = !operation->is_folder && !S_ISREG(status.stx_mode);
    operation->length = status.stx_size;
    operation->identity =
        bytes_hash(birth, (status.stx_mask & STATX_BTIME) != 0 ? sizeof birth : 0, status.stx_ino);
    return 0;
}

/* NFS lacks the flag, but has links. */
static int rename_without_replacing(const char *path, const char *new_path)
{
    int result = renameat2(AT_FDCWD, path, AT_FDCWD, new_path, RENAME_NOREPLACE);
    if (result == 0 || (errno != EINVAL && errno != ENOSYS))
        return result;
    return link(path, new_path) == 0 ? unlink(path) : -1;
}

static int system_call(struct disk_operation *operation)
{
    off_t offset = (off_t)operation->offset;
    switch (operation->verb) {
    case DISK_CREATE:
    case DISK_APPEND:
    case DISK_OPEN:
    case DISK_OPEN_FOLDER:
        return open(operation->path, posix_open_flags(operation), FILE_MODE);
    case DISK_ALLOCATE:
        return fallocate(operation->descriptor, 0, offset, (off_t)operation->length);
    case DISK_WRITE:
        return (int)pwrite(operation->descriptor, operation->data, operation->length, offset);
    case DISK_READ:
        return (int)pread(operation->descriptor, operation->into, operation->length, offset);
    case DISK_TRUNCATE:
        return ftruncate(operation->descriptor, (off_t)operation->length);
    case DISK_SYNC:
        return fdatasync(operation->descriptor);
    case DISK_SYNC_FOLDER:
        return fsync(operation->descriptor);
    case DISK_CLOSE:
        return close(operation->descriptor);
    case DISK_RENAME:
        return (operation->no_replace ? rename_without_replacing : rename)(operation->path,
                                                                           operation->new_path);
    case DISK_MAKE_FOLDER:
        return mkdir(operation->path, FOLDER_MODE);
    case DISK_REMOVE:
        return unlink(operation->path);
    case DISK_REMOVE_FOLDER:
        return rmdir(operation->path);
    case DISK_EXAMINE:
        return examine(operation);
    case DISK_TOUCH:
        return utimensat(AT_FDCWD, operation->path, NULL, 0);
    }
    __builtin_unreachable();
}

static int posix_perform(struct disk_operation *operation)
{
    int result = system_call(operation);
    return result < 0 ? -errno : result;
}

int posix_read_file(struct disk *self, const char *path, struct buffer *contents)
{
    (void)self;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    ssize_t length = 0;
    contents->length = 0;
    while ((length = read(descriptor, buffer_reserve(contents, 64 * KIB), 64 * KIB)) > 0)
        contents->length += (size_t)length;
    int result = length < 0 ? -errno : 0;
    close(descriptor);
    return result;
}

int posix_list_folder(struct disk *self, const char *path, struct text_list *names)
{
    (void)self;
    DIR *folder = opendir(path);
    if (folder == NULL)
        return -errno;
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            text_list_add(names, entry->d_name);
    int result = -errno;
    closedir(folder);
    return result;
}

struct blocking_disk {
    struct disk disk;
    struct disk_operation *finished;
};

static void blocking_submit(struct disk *disk, struct disk_operation *operation)
{
    struct blocking_disk *self = (struct blocking_disk *)disk;
    operation->result = posix_perform(operation);
    operation->next = self->finished;
    self->finished = operation;
}

static struct disk_operation *blocking_reap(struct disk *disk)
{
    struct blocking_disk *self = (struct blocking_disk *)disk;
    struct disk_operation *operation = self->finished;
    if (operation != NULL)
        self->finished = operation->next;
    return operation;
}

static void blocking_pin(struct disk *disk, void *memory, size_t length)
{
    (void)disk, (void)memory, (void)length;
}

static void blocking_destroy(struct disk *disk)
{
    free(disk);
}

struct disk *disk_open_blocking(void)
{
    struct blocking_disk *self = NEW(struct blocking_disk);
    self->disk = (struct disk){blocking_submit,
                               blocking_reap,
                               blocking_pin,
                               posix_read_file,
                               posix_list_folder,
                               blocking_destroy,
                               -1};
    return &self->disk;
}

static _Thread_local struct blocking_disk disk_of_thread;

static void shared_submit(struct disk *disk, struct disk_operation *operation)
{
    (void)disk;
    blocking_submit(&disk_of_thread.disk, operation);
}

static struct disk_operation *shared_reap(struct disk *disk)
{
    (void)disk;
    return blocking_reap(&disk_of_thread.disk);
}

struct disk shared_disk = {shared_submit, shared_reap, blocking_pin, posix_read_file, posix_list_folder,
                           NULL,          -1};

void disk_wait(const struct disk *disk)
{
    if (disk->descriptor >= 0)
        poll(&(struct pollfd){.fd = disk->descriptor, .events = POLLIN}, 1, 10);
}

int disk_perform(struct disk *disk, struct disk_operation *operation)
{
    disk->submit(disk, operation);
    while (disk->reap(disk) == NULL)
        disk_wait(disk);
    return operation->result;
}

int disk_run(struct disk *disk, struct disk_operation operation)
{
    return disk_perform(disk, &operation);
}

const char *disk_remedy(int error_number)
{
    switch (error_number) {
    case ENOSPC:
    case EDQUOT:
        return "make room on that disk and start the feed again";
    case EACCES:
    case EPERM:
        return "give this user write access there, or choose another sink";
    case EROFS:
        return "mount it writable (for a systemd unit, add it to ReadWritePaths=), or choose another sink";
    case EMFILE:
    case ENFILE:
        return "raise `ulimit -n` and start the feed again";
    case EFBIG:
        return "raise `ulimit -f` or lower file_size, and start the feed again";
    case ENOENT:
    case ENOTDIR:
    case EEXIST:
    case ENAMETOOLONG:
        return "the sink must be a folder that this user can make or write";
    default:
        return "check the disk and start the feed again";
    }
}
