/* The disk driver on io_uring. */
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdatomic.h>
#include <stdio.h>

#include "drivers/disk/posix.h"
#include "drivers/system/log.h"

/* Linux 6.9 has it; liburing 2.3 has no name for it. */
#define OPCODE_FTRUNCATE 55

struct uring_disk {
    struct disk disk;
    struct io_uring ring;
    struct io_uring_probe *probe;
    struct iovec pinned;
    struct disk *blocking; /* for what this kernel's io_uring lacks */
};

static bool is_pinned(const struct uring_disk *self, const struct disk_operation *operation)
{
    uintptr_t start = (uintptr_t)self->pinned.iov_base;
    uintptr_t data = (uintptr_t)operation->data;
    return data >= start && data + operation->length <= start + self->pinned.iov_len;
}

/* False for what is done with a plain system call. */
static bool prepare(const struct uring_disk *self, const struct disk_operation *operation,
                    struct io_uring_sqe *entry)
{
    int descriptor = operation->descriptor;
    switch (operation->verb) {
    case DISK_CREATE:
    case DISK_APPEND:
    case DISK_OPEN_FOLDER:
        io_uring_prep_openat(entry, AT_FDCWD, operation->path, posix_open_flags(operation), FILE_MODE);
        break;
    case DISK_ALLOCATE:
        io_uring_prep_fallocate(entry, descriptor, 0, (off_t)operation->offset, (off_t)operation->length);
        break;
    case DISK_WRITE:
        io_uring_prep_write(entry, descriptor, operation->data, (unsigned)operation->length,
                            operation->offset);
        if (is_pinned(self, operation))
            entry->opcode = IORING_OP_WRITE_FIXED;
        break;
    case DISK_TRUNCATE:
        io_uring_prep_rw(OPCODE_FTRUNCATE, entry, descriptor, NULL, 0, operation->length);
        break;
    case DISK_SYNC:
    case DISK_SYNC_FOLDER:
        io_uring_prep_fsync(entry, descriptor, operation->verb == DISK_SYNC ? IORING_FSYNC_DATASYNC : 0);
        break;
    case DISK_CLOSE:
        io_uring_prep_close(entry, descriptor);
        break;
    case DISK_RENAME:
        io_uring_prep_renameat(entry, AT_FDCWD, operation->path, AT_FDCWD, operation->new_path,
                               operation->no_replace ? RENAME_NOREPLACE : 0);
        break;
    case DISK_MAKE_FOLDER:
        io_uring_prep_mkdirat(entry, AT_FDCWD, operation->path, FOLDER_MODE);
        break;
    case DISK_REMOVE:
        io_uring_prep_unlinkat(entry, AT_FDCWD, operation->path, 0);
        break;
    case DISK_OPEN:
    case DISK_READ:
    case DISK_REMOVE_FOLDER:
    case DISK_EXAMINE:
    case DISK_TOUCH:
        return false;
    }
    return true;
}

static void uring_submit(struct disk *disk, struct disk_operation *operation)
{
    struct uring_disk *self = (struct uring_disk *)disk;
    struct io_uring_sqe prepared = {0};
    if (!prepare(self, operation, &prepared) || !io_uring_opcode_supported(self->probe, prepared.opcode)) {
        self->blocking->submit(self->blocking, operation);
        return;
    }
    struct io_uring_sqe *entry = io_uring_get_sqe(&self->ring);
    INVARIANT(entry != NULL);
    *entry = prepared;
    io_uring_sqe_set_data(entry, operation);
}

static struct disk_operation *uring_reap(struct disk *disk)
{
    struct uring_disk *self = (struct uring_disk *)disk;
    /* What a refused submission leaves in the ring goes with the next one. */
    if (io_uring_sq_ready(&self->ring) > 0)
        io_uring_submit(&self->ring);
    struct io_uring_cqe *completion = NULL;
    if (io_uring_peek_cqe(&self->ring, &completion) != 0)
        return self->blocking->reap(self->blocking);
    struct disk_operation *operation = io_uring_cqe_get_data(completion);
    operation->result = completion->res;
    io_uring_cqe_seen(&self->ring, completion);
    return operation;
}

/* Locked memory is scarce without privileges, so settle for a part. The rest is written unregistered. */
static void uring_pin(struct disk *disk, void *memory, size_t length)
{
    struct uring_disk *self = (struct uring_disk *)disk;
    for (; length >= MIB; length = length / 2 / DISK_ALIGNMENT * DISK_ALIGNMENT) {
        struct iovec region = {memory, length};
        if (io_uring_register_buffers(&self->ring, &region, 1) == 0) {
            self->pinned = region;
            return;
        }
    }
}

static void uring_destroy(struct disk *disk)
{
    struct uring_disk *self = (struct uring_disk *)disk;
    if (self->pinned.iov_len > 0)
        io_uring_unregister_buffers(&self->ring);
    io_uring_queue_exit(&self->ring);
    io_uring_free_probe(self->probe);
    self->blocking->destroy(self->blocking);
    free(self);
}

struct disk *disk_open(const cpu_set_t *worker_cpus)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct uring_disk *self = NEW(struct uring_disk);
    int result = io_uring_queue_init(DISK_DEPTH, &self->ring, 0);
    if (result == 0 && (self->probe = io_uring_get_probe_ring(&self->ring)) == NULL) {
        io_uring_queue_exit(&self->ring);
        result = -ENOSYS;
    }
    if (result != 0) {
        if (!atomic_flag_test_and_set(&warned))
            log_warning("io_uring is not available (%s), so files are written by slower, blocking calls; "
                        "allow it in the seccomp profile and kernel.io_uring_disabled, and check `ulimit -l`",
                        strerror(-result));
        free(self);
        return disk_open_blocking();
    }
    /* Left alone, the workers run on every CPU, isolated ones too. */
    cpu_set_t own_cpus;
    if (worker_cpus == NULL && sched_getaffinity(0, sizeof own_cpus, &own_cpus) == 0)
        worker_cpus = &own_cpus;
    if (worker_cpus != NULL)
        io_uring_register_iowq_aff(&self->ring, sizeof *worker_cpus, worker_cpus);
    self->blocking = disk_open_blocking();
    self->disk = (struct disk){uring_submit,      uring_reap,    uring_pin,         posix_read_file,
                               posix_list_folder, uring_destroy, self->ring.ring_fd};
    return &self->disk;
}
