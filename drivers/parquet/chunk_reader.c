#include "drivers/parquet/chunk_reader.h"

#include "drivers/parquet/bits.h"

/* For one who reads page after page, as each read may be a request to a store. */
#define READ_AHEAD (2 * MIB)

void chunk_reader_free(struct chunk_reader *self)
{
    VECTOR_FREE(self->index);
    buffer_free(&self->window);
    buffer_free(&self->dictionary_page);
    buffer_free(&self->dictionary);
    buffer_free(&self->contents);
    buffer_free(&self->definitions);
    buffer_free(&self->repetitions);
    buffer_free(&self->decoded);
}

static const struct parquet_chunk *chunk_of(const struct chunk_reader *self)
{
    return &self->group->chunks[self->place];
}

static void *make_room(struct buffer *buffer, size_t size)
{
    buffer->length = 0;
    return buffer_reserve(buffer, size);
}

/* Reads and expands a page, whose header must agree with the footer. */
static bool load(struct chunk_reader *self, struct page_location location, bool reads_ahead,
                 struct page *page, struct buffer *contents, struct error *error)
{
    const struct parquet_chunk *chunk = chunk_of(self);
    if (self->window.length == 0 || location.offset < self->window_offset ||
        location.offset + location.size > self->window_offset + self->window.length) {
        size_t ahead = reads_ahead ? LESSER(READ_AHEAD, chunk->statistics.size - location.offset) : 0;
        self->window.length = 0;
        self->window_offset = location.offset;
        if (!parquet_reader_fetch(self->file, chunk->offset + location.offset, GREATER(location.size, ahead),
                                  &self->window, error))
            return false;
    }
    size_t most = self->file->page_size_max;
    return (page_parse(
                page, slice_of(self->window.data + (location.offset - self->window_offset), location.size)) &&
            page->values <= LESSER(chunk->statistics.values, most) &&
            page->expanded_size <= LESSER(chunk->expanded_size, most) &&
            page_expand(page, chunk->compression, contents)) ||
           parquet_reader_refuse(self->file, "a page", error);
}

static bool is_plain(struct slice bytes, size_t width, size_t count)
{
    if (width > 0)
        return bytes.length == width * count;
    for (; count > 0 && bytes.length >= 4 && load_le32(bytes.data) <= bytes.length - 4; count--)
        bytes = slice_after(bytes, 4 + (size_t)load_le32(bytes.data));
    return count == 0 && bytes.length == 0;
}

static bool load_dictionary(struct chunk_reader *self, bool reads_ahead, struct error *error)
{
    struct page page;
    if (!load(self, (struct page_location){.size = chunk_of(self)->dictionary_size}, reads_ahead, &page,
              &self->dictionary_page, error))
        return false;
    if (!page.is_dictionary || page.values > UINT16_MAX || self->leaf->physical == PHYSICAL_BOOLEAN ||
        !is_plain(buffer_slice(&self->dictionary_page), self->leaf->width, page.values))
        return parquet_reader_refuse(self->file, "a dictionary", error);
    struct slice *entries = make_room(&self->dictionary, page.values * sizeof *entries);
    const uint8_t *at = self->dictionary_page.data;
    for (size_t index = 0; index < page.values; index++)
        entries[index] = plain_take(&at, self->leaf->width);
    self->dictionary.length = page.values * sizeof *entries;
    return true;
}

static bool enter_group(struct chunk_reader *self, uint64_t row, struct error *error)
{
    const struct parquet_group *group = self->file->footer.groups.items;
    for (size_t left = self->file->footer.groups.count; left > 1; left -= left / 2)
        group += group[left / 2].first_row <= row ? left / 2 : 0;
    if (group == self->group)
        return true;
    self->group = group;
    self->window.length = self->dictionary.length = 0;
    if (page_index_read(&self->index, self->file, chunk_of(self), group->rows, error) &&
        (chunk_of(self)->dictionary_size == 0 || load_dictionary(self, row == group->first_row, error)))
        return true;
    self->group = NULL;
    return false;
}

/* Gives how many are `counted`, or SIZE_MAX if they are malformed. */
static size_t decode_levels(struct slice *rest, unsigned most, unsigned counted, struct buffer *buffer,
                            size_t count)
{
    uint16_t *levels = make_room(buffer, count * sizeof *levels);
    if (most == 0) {
        memset(levels, 0, count * sizeof *levels);
        return count;
    }
    if (rest->length < 4 || load_le32(rest->data) > rest->length - 4 ||
        !hybrid_decode(slice_of(rest->data + 4, load_le32(rest->data)), bit_width(most), most, levels, count))
        return SIZE_MAX;
    *rest = slice_after(*rest, 4 + (size_t)load_le32(rest->data));
    size_t found = 0;
    for (size_t index = 0; index < count; index++)
        found += levels[index] == counted;
    return found;
}

static bool decode_values(struct chunk_reader *self, enum page_encoding encoding, struct slice bytes,
                          size_t count)
{
    size_t width = self->leaf->width;
    self->has_indexes = encoding == ENCODING_DICTIONARY;
    if (encoding == ENCODING_PLAIN && self->leaf->physical != PHYSICAL_BOOLEAN) {
        self->first_value = bytes.data;
        return is_plain(bytes, width, count);
    }
    uint8_t *decoded = make_room(&self->decoded, count * (self->has_indexes ? 2 : width));
    self->first_value = decoded;
    if (encoding == ENCODING_DELTA)
        return leaf_is_integer(self->leaf) && count > 0 && delta_decode(bytes, width, decoded, count);
    size_t entries = self->dictionary.length / sizeof(struct slice);
    if (encoding == ENCODING_DICTIONARY)
        return entries > 0 && bytes.length > 0 &&
               hybrid_decode(slice_after(bytes, 1), bytes.data[0], (unsigned)entries - 1, (uint16_t *)decoded,
                             count);
    if (encoding != ENCODING_PLAIN || bytes.length != (count + 7) / 8)
        return false;
    for (size_t index = 0; index < count; index++)
        decoded[index] = (uint8_t)bits_get(bytes.data, index, 1);
    return true;
}

static bool decode_page(struct chunk_reader *self, const struct page *page, uint64_t rows)
{
    const struct leaf *leaf = self->leaf;
    struct slice rest = buffer_slice(&self->contents);
    size_t starts =
        leaf->is_repeated ? decode_levels(&rest, 1, 0, &self->repetitions, page->values) : page->values;
    self->count = page->values;
    self->taken = 0;
    if (page->is_dictionary || starts != rows || chunk_reader_repeats(self))
        return false;
    size_t present =
        decode_levels(&rest, leaf->definition, leaf->definition, &self->definitions, page->values);
    return present != SIZE_MAX && decode_values(self, page->encoding, rest, present);
}

static bool open_page(struct chunk_reader *self, uint64_t row, struct error *error)
{
    bool reads_ahead = row == self->end_row;
    self->first_row = self->end_row = 0;
    if (!enter_group(self, row, error))
        return false;
    const struct page_location *location = self->index.items;
    for (size_t left = self->index.count; left > 1; left -= left / 2)
        location += self->group->first_row + location[left / 2].first_row <= row ? left / 2 : 0;
    uint64_t end =
        location + 1 < self->index.items + self->index.count ? location[1].first_row : self->group->rows;
    struct page page;
    if (!load(self, *location, reads_ahead, &page, &self->contents, error))
        return false;
    if (!decode_page(self, &page, end - location->first_row))
        return parquet_reader_refuse(self->file, "a page", error);
    self->first_row = self->group->first_row + location->first_row;
    self->end_row = self->group->first_row + end;
    return true;
}

bool chunk_reader_seek(struct chunk_reader *self, uint64_t row, struct error *error)
{
    bool is_elsewhere = row < self->first_row || row >= self->end_row;
    if (is_elsewhere && !open_page(self, row, error))
        return false;
    if (is_elsewhere || row < self->row) {
        self->row = self->first_row;
        self->taken = 0;
        self->next_value = self->first_value;
    }
    while (self->row < row || chunk_reader_row_goes_on(self))
        chunk_reader_take(self);
    return true;
}
