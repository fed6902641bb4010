#include "tools/reader/scratch.h"

#include <errno.h>
#include <unistd.h>

static const char *scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder != NULL && *folder != '\0' ? folder : "/tmp";
}

static void fail(struct scratch *self, const char *verb)
{
    error_set(self->error, ERROR_FATAL,
              "cannot %s a temporary file in %s: %s; set TMPDIR to a writable folder with more room", verb,
              scratch_folder(), strerror(errno));
}

struct scratch scratch_new(struct error *error)
{
    return (struct scratch){.error = error, .descriptor = -1};
}

void scratch_free(struct scratch *self)
{
    if (self->descriptor >= 0)
        close(self->descriptor);
    *self = scratch_new(self->error);
}

static void create(struct scratch *self)
{
    char *path = text_format("%s/tidemark-XXXXXX", scratch_folder());
    self->descriptor = mkstemp(path);
    if (self->descriptor < 0 || unlink(path) != 0)
        fail(self, "make");
    free(path);
}

void scratch_write(struct scratch *self, uint64_t offset, struct slice bytes)
{
    if (self->descriptor < 0 && !has_failed(self->error))
        create(self);
    self->length = GREATER(self->length, offset + bytes.length);
    for (size_t done = 0; done < bytes.length && !has_failed(self->error);) {
        ssize_t count =
            pwrite(self->descriptor, bytes.data + done, bytes.length - done, (off_t)(offset + done));
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            fail(self, "write");
    }
}

void scratch_read(struct scratch *self, uint64_t offset, void *bytes, size_t length)
{
    size_t done = 0;
    while (done < length && offset + done < self->length && !has_failed(self->error)) {
        ssize_t count =
            pread(self->descriptor, (uint8_t *)bytes + done, length - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            fail(self, "read");
    }
    memset((uint8_t *)bytes + done, 0, length - done);
}

FILE *scratch_open_file(struct scratch *self)
{
    int descriptor = lseek(self->descriptor, 0, SEEK_SET) == 0 ? dup(self->descriptor) : -1;
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (file == NULL)
        fail(self, "read");
    return file;
}
