#include "drivers/source/mysql/log/event_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char *folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen != NULL && chosen[0] != '\0' ? chosen : "/var/tmp";
}

static bool fail(struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "cannot keep a large compressed transaction in %s: %s; set the relay's TMPDIR to a "
                     "folder with 1 GiB of room",
                     folder(), strerror(errno));
}

static bool open_file(struct event_spool *self)
{
    char *path = text_format("%s/tidemark-XXXXXX", folder());
    if ((self->descriptor = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    free(path);
    return self->descriptor >= 0;
}

static bool write_bytes(struct binlog_spool *spool, uint64_t offset, struct slice bytes, struct error *error)
{
    struct event_spool *self = (struct event_spool *)spool;
    if (self->descriptor < 0 ? !open_file(self) : offset == 0 && ftruncate(self->descriptor, 0) != 0)
        return fail(error);
    for (size_t done = 0; done < bytes.length;) {
        ssize_t count =
            pwrite(self->descriptor, bytes.data + done, bytes.length - done, (off_t)(offset + done));
        if (count < 0)
            return fail(error);
        done += (size_t)count;
    }
    return true;
}

static bool read_bytes(struct binlog_spool *spool, uint64_t offset, uint8_t *bytes, size_t length,
                       struct error *error)
{
    errno = EIO; /* for a short read */
    return pread(((struct event_spool *)spool)->descriptor, bytes, length, (off_t)offset) ==
               (ssize_t)length ||
           fail(error);
}

struct event_spool event_spool_of(void)
{
    return (struct event_spool){{write_bytes, read_bytes}, -1};
}

void event_spool_free(struct event_spool *self)
{
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = -1;
}
