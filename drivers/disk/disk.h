/* Asynchronous file operations, for one thread. Operations in flight complete in any order. */
#pragma once

#include <sched.h>

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

/* O_DIRECT wants addresses, offsets and lengths to be multiples of this. */
#define DISK_ALIGNMENT ((size_t)4096)
/* The most operations that a caller may have in flight. */
#define DISK_DEPTH 256

enum disk_verb {
    DISK_CREATE,        /* path, direct; empties an existing file, and results in a descriptor */
    DISK_APPEND,        /* path; the same, but it keeps what is there, and every write goes to its end */
    DISK_OPEN,          /* path of a file to read; results in a descriptor */
    DISK_OPEN_FOLDER,   /* path; results in a descriptor */
    DISK_ALLOCATE,      /* descriptor, offset, length */
    DISK_WRITE,         /* descriptor, data, offset, length; results in the bytes written, maybe fewer */
    DISK_READ,          /* descriptor, into, offset, length; results in the bytes read, 0 at the end */
    DISK_TRUNCATE,      /* descriptor, length */
    DISK_SYNC,          /* descriptor of a file */
    DISK_SYNC_FOLDER,   /* descriptor of a folder */
    DISK_CLOSE,         /* descriptor */
    DISK_RENAME,        /* path, new_path */
    DISK_MAKE_FOLDER,   /* path */
    DISK_REMOVE,        /* path of a file */
    DISK_REMOVE_FOLDER, /* path of an empty one */
    DISK_EXAMINE,       /* path; sets length, and identity */
    DISK_TOUCH,         /* path; gives it the present time */
};

/* The operation and all that it points to stay in place until it is reaped. */
struct disk_operation {
    enum disk_verb verb;
    int descriptor;
    bool direct;
    bool no_follow;  /* examines a link itself */
    bool no_replace; /* a rename fails with EEXIST if there is a file of the new name */
    bool is_folder;  /* DISK_EXAMINE sets these two */
    bool is_special; /* neither a file nor a folder */
    const char *path;
    const char *new_path;
    union {
        const uint8_t *data;
        uint8_t *into;
        uint64_t identity; /* stays with a file that is renamed, and differs in any copy */
    };
    uint64_t offset;
    uint64_t length;
    int result; /* a negative errno on failure */
    void *owner;
    struct disk_operation *next; /* the driver's */
};

struct disk {
    void (*submit)(struct disk *self, struct disk_operation *operation);
    /* Starts what was submitted, and returns one finished operation or NULL. */
    struct disk_operation *(*reap)(struct disk *self);
    /* Offers memory that many writes will come from. The driver may pin some or all of it. */
    void (*pin)(struct disk *self, void *memory, size_t length);
    /* These two block, and serve recovery. They return 0 or a negative errno. */
    int (*read_file)(struct disk *self, const char *path, struct buffer *contents);
    int (*list_folder)(struct disk *self, const char *path, struct text_list *names);
    void (*destroy)(struct disk *self);
    int descriptor; /* readable when there is something to reap, or -1 */
};

/* io_uring with its kernel workers on `worker_cpus` (NULL for the caller's). Where the system forbids
 * io_uring, it warns and gives the blocking driver. Call it on the thread that will use the disk. */
struct disk *disk_open(const cpu_set_t *worker_cpus);
/* Plain system calls, made at submission. */
struct disk *disk_open_blocking(void);
/* The same, for any number of threads that each wait for one operation at a time. It is never destroyed. */
extern struct disk shared_disk;

/* Until there may be something to reap. */
void disk_wait(const struct disk *disk);
/* Both submit one operation to an otherwise idle disk, and wait for its result. */
int disk_perform(struct disk *disk, struct disk_operation *operation);
int disk_run(struct disk *disk, struct disk_operation operation);

/* What the operator can do about an errno from the sink's disk. */
const char *disk_remedy(int error_number);
