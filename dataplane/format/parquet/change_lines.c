/* A change file as a stream of JSON lines. */
#include <errno.h>

#include "dataplane/format/parquet/typed_json.h"

struct lines {
    FILE *file;
    struct change_file *changes;
    struct change_printer *printer;
    uint64_t row;
    struct buffer line;
    size_t given;
    int error_number; /* of a read of the file that failed */
    struct error error;
};

static bool read_range(void *context, uint64_t offset, size_t length, uint8_t *out, struct error *error)
{
    struct lines *self = context;
    errno = EIO;
    if (fseeko(self->file, (off_t)offset, SEEK_SET) == 0 && fread(out, 1, length, self->file) == length)
        return true;
    self->error_number = errno;
    return error_set(error, ERROR_FATAL, "%s", strerror(errno));
}

static ssize_t read_lines(void *cookie, char *out, size_t room)
{
    struct lines *self = cookie;
    if (self->given == self->line.length)
        self->given = self->line.length = 0;
    for (struct typed_change change; self->printer != NULL && self->line.length < room &&
                                     self->row < self->changes->reader->footer.rows &&
                                     self->error.kind == ERROR_NONE &&
                                     change_file_read(self->changes, self->row++, &change, &self->error);)
        change_printer_append(self->printer, &change, &self->line);
    size_t count = LESSER(room, self->line.length - self->given);
    if (count == 0 && (self->printer == NULL || self->error.kind != ERROR_NONE)) {
        errno = self->error_number != 0 ? self->error_number : EBADMSG;
        return -1;
    }
    memcpy(out, parquet_value_in(&self->line).data + self->given, count);
    self->given += count;
    return (ssize_t)count;
}

static int close_lines(void *cookie)
{
    struct lines *self = cookie;
    int result = fclose(self->file);
    change_printer_destroy(self->printer);
    change_file_close(self->changes);
    buffer_free(&self->line);
    free(self);
    return result;
}

FILE *change_lines_open(FILE *file, const char *name)
{
    struct lines *self = NEW(struct lines);
    self->file = file;
    off_t size = fseeko(file, 0, SEEK_END) == 0 ? ftello(file) : -1;
    if (size < 0)
        self->error_number = errno;
    else if ((self->changes = change_file_open((struct parquet_input){name, (uint64_t)size, read_range, self},
                                               &self->error)) != NULL)
        self->printer = change_printer_create(self->changes);
    FILE *lines = fopencookie(self, "r", (cookie_io_functions_t){.read = read_lines, .close = close_lines});
    INVARIANT(lines != NULL);
    return lines;
}
