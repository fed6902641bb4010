#include "drivers/parquet/reader.h"

#include <errno.h>
#include <unistd.h>

#define TRAILER_SIZE (4 + PARQUET_MAGIC_SIZE)
/* Most footers, and small files, then take one request. */
#define FIRST_READ (64 * KIB)

static bool read_bytes(void *context, uint64_t offset, size_t length, uint8_t *out, struct error *error)
{
    (void)error;
    memcpy(out, ((const struct slice *)context)->data + offset, length);
    return true;
}

struct parquet_input parquet_input_of_bytes(const char *name, const struct slice *bytes)
{
    return (struct parquet_input){name, bytes->length, read_bytes, (void *)bytes};
}

static bool read_descriptor(void *context, uint64_t offset, size_t length, uint8_t *out, struct error *error)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(*(const int *)context, out + done, length - done, (off_t)(offset + done));
        if (count == 0 || (count < 0 && errno != EINTR))
            return error_set(error, ERROR_FATAL, "%s",
                             count == 0 ? "it has become shorter" : strerror(errno));
        done += (size_t)GREATER(count, 0);
    }
    return true;
}

struct parquet_input parquet_input_of_descriptor(const char *name, const int *descriptor, uint64_t size)
{
    return (struct parquet_input){name, size, read_descriptor, (void *)descriptor};
}

static bool read_input(const struct parquet_input *input, uint64_t offset, size_t length, uint8_t *out,
                       struct error *error)
{
    if (input->read(input->context, offset, length, out, error))
        return true;
    return input->read == read_descriptor &&
           error_set(error, error->kind, "cannot read %s: %s", input->name, error->text);
}

bool parquet_reader_refuse(const struct parquet_reader *self, const char *part, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "cannot read %s: %s is damaged, or is not as Tidemark writes Parquet; restore the file",
                     self->input.name, part);
}

static bool extend_tail(struct parquet_reader *self, uint64_t offset, struct error *error)
{
    if (offset >= self->tail_offset)
        return true;
    size_t more = self->tail_offset - offset;
    buffer_reserve(&self->tail, more);
    memmove(self->tail.data + more, self->tail.data, self->tail.length);
    self->tail.length += more;
    self->tail_offset = offset;
    return read_input(&self->input, offset, more, self->tail.data, error);
}

static bool read_footer(struct parquet_reader *self, struct error *error)
{
    uint64_t size = self->input.size;
    if (size < PARQUET_MAGIC_SIZE + TRAILER_SIZE)
        return parquet_reader_refuse(self, "its end", error);
    if (!extend_tail(self, size - LESSER(size, FIRST_READ), error))
        return false;
    INVARIANT(self->tail.data != NULL);
    const uint8_t *trailer = self->tail.data + (self->tail.length -= TRAILER_SIZE);
    size_t length = load_le32(trailer);
    if (memcmp(trailer + 4, PARQUET_MAGIC, PARQUET_MAGIC_SIZE) != 0 ||
        length > size - PARQUET_MAGIC_SIZE - TRAILER_SIZE)
        return parquet_reader_refuse(self, "its end", error);
    uint64_t data_end = size - TRAILER_SIZE - length;
    if (!extend_tail(self, data_end, error))
        return false;
    self->tail.length -= length;
    return parquet_footer_decode(&self->footer, slice_of(self->tail.data + self->tail.length, length),
                                 data_end) ||
           parquet_reader_refuse(self, "its footer", error);
}

static uint64_t first_index_offset(const struct parquet_footer *footer)
{
    uint64_t first = UINT64_MAX;
    size_t leaves = parquet_field_leaves(&footer->schema);
    VECTOR_EACH (group, footer->groups)
        for (size_t leaf = 0; leaf < leaves; leaf++)
            first = LESSER(first, group->chunks[leaf].index_offset);
    return first;
}

struct parquet_reader *parquet_reader_open(struct parquet_input input, struct error *error)
{
    struct parquet_reader *self = NEW(struct parquet_reader);
    *self = (struct parquet_reader){.input = input, .page_size_max = INT32_MAX, .tail_offset = input.size};
    self->input.name = text_copy(input.name);
    if (read_footer(self, error) && extend_tail(self, first_index_offset(&self->footer), error))
        return self;
    parquet_reader_close(self);
    return NULL;
}

void parquet_reader_close(struct parquet_reader *self)
{
    if (self == NULL)
        return;
    parquet_footer_free(&self->footer);
    buffer_free(&self->tail);
    free((char *)self->input.name);
    free(self);
}

bool parquet_reader_fetch(const struct parquet_reader *self, uint64_t offset, size_t length,
                          struct buffer *out, struct error *error)
{
    INVARIANT(offset + length <= self->tail_offset + self->tail.length);
    uint8_t *start = buffer_reserve(out, length);
    if (offset >= self->tail_offset)
        memcpy(start, self->tail.data + (offset - self->tail_offset), length);
    else if (!read_input(&self->input, offset, length, start, error))
        return false;
    out->length += length;
    return true;
}
