#include "tools/reader/row_store.h"

#define BLOCK (256 * KIB)

struct row_store row_store_new(struct error *error)
{
    return (struct row_store){.file = scratch_new(error)};
}

void row_store_free(struct row_store *self)
{
    scratch_free(&self->file);
    buffer_free(&self->pending);
    buffer_free(&self->window);
}

void row_store_finish(struct row_store *self)
{
    if (self->pending.length > 0)
        scratch_write(&self->file, self->file.length, buffer_slice(&self->pending));
    self->pending.length = 0;
}

uint64_t row_store_add(struct row_store *self, uint32_t columns, bool has_unchanged, struct slice text)
{
    uint64_t place = self->file.length + self->pending.length;
    struct stored_row row = {NO_ROW, text.length, columns, has_unchanged};
    buffer_append(&self->pending, &row, sizeof row);
    buffer_append(&self->pending, text.data, text.length);
    if (self->pending.length >= BLOCK)
        row_store_finish(self);
    return place;
}

void row_store_link(struct row_store *self, uint64_t place, uint64_t predecessor)
{
    scratch_write(&self->file, place + offsetof(struct stored_row, predecessor),
                  slice_of(&predecessor, sizeof predecessor));
}

static void read_into(struct row_store *self, uint64_t offset, size_t length, struct buffer *bytes)
{
    bytes->length = 0;
    scratch_read(&self->file, offset, buffer_reserve(bytes, length), length);
    bytes->length = length;
}

static const uint8_t *show(struct row_store *self, uint64_t offset, size_t length)
{
    if (offset + length > self->window_start + self->window.length) {
        self->window_start = offset;
        read_into(self, offset, GREATER(length, BLOCK), &self->window);
    }
    return self->window.data + (offset - self->window_start);
}

struct stored_row row_store_read_on(struct row_store *self, uint64_t place, struct slice *text)
{
    struct stored_row row;
    memcpy(&row, show(self, place, sizeof row), sizeof row);
    *text = slice_of(show(self, place, sizeof row + row.length) + sizeof row, row.length);
    return row;
}

struct stored_row row_store_fetch(struct row_store *self, uint64_t place, struct buffer *text)
{
    struct stored_row row;
    scratch_read(&self->file, place, &row, sizeof row);
    read_into(self, place + sizeof row, row.length, text);
    return row;
}
