#include "drivers/parquet/chunk_writer.h"

#include "drivers/parquet/bits.h"
#include "drivers/parquet/statistics.h"
#include "drivers/parquet/value.h"

/* Small, as a reader that wants one value expands its page. */
#define PAGE_ROWS 16384
#define PAGE_SIZE (120 * KIB)
/* The bytes that a page's indexes stand for, which it takes if the dictionary is given up. */
#define PAGE_INDEXED MIB

void chunk_writer_init(struct chunk_writer *self, const struct leaf *leaf, struct page_maker *maker)
{
    *self =
        (struct chunk_writer){.leaf = leaf,
                              .maker = maker,
                              .encoding = leaf_is_integer(leaf)                ? ENCODING_DELTA
                                          : leaf->physical == PHYSICAL_BOOLEAN ? ENCODING_PLAIN
                                                                               : ENCODING_DICTIONARY,
                              .chunk = {.compression = maker->compression, .encodings = 1U << ENCODING_RLE}};
}

void chunk_writer_free(struct chunk_writer *self)
{
    dictionary_free(&self->dictionary);
    buffer_free(&self->definitions);
    buffer_free(&self->repetitions);
    buffer_free(&self->values);
    buffer_free(&self->pages);
    VECTOR_FREE(self->index);
}

static const uint16_t *numbers_in(const struct buffer *buffer)
{
    return (const uint16_t *)buffer->data;
}

static uint16_t *add_numbers(struct buffer *buffer, size_t count)
{
    uint16_t *numbers = (uint16_t *)buffer_reserve(buffer, 2 * count);
    buffer->length += 2 * count;
    return numbers;
}

/* Doubles the last `length` bytes until they stand there `count` times. */
static void multiply_end(struct buffer *buffer, size_t length, size_t count)
{
    if (count == 1)
        return;
    uint8_t *start = buffer_reserve(buffer, length * (count - 1)) - length;
    for (size_t done = length; done < length * count; done *= 2)
        memcpy(start + done, start, LESSER(done, length * count - done));
    buffer->length += length * (count - 1);
}

static void repeat_number(struct buffer *buffer, uint16_t number, size_t count)
{
    *add_numbers(buffer, 1) = number;
    multiply_end(buffer, 2, count);
}

static void repeat_plain(struct buffer *buffer, struct slice value, size_t width, size_t count)
{
    uint8_t *start = buffer_reserve(buffer, 4 + value.length);
    size_t length = (size_t)(plain_put(start, value, width) - start);
    buffer->length += length;
    multiply_end(buffer, length, count);
}

static void encode_levels(const struct buffer *levels, unsigned most, struct buffer *out)
{
    size_t opened = parquet_item_open(out);
    hybrid_encode(numbers_in(levels), levels->length / 2, bit_width(most), out);
    parquet_item_close(out, opened);
}

static void encode_booleans(struct slice bytes, struct buffer *out)
{
    struct bit_packer packer = {.out = buffer_reserve(out, bytes.length / 8 + 1)};
    for (size_t index = 0; index < bytes.length; index++)
        bits_put(&packer, bytes.data[index], 1);
    out->length += (bytes.length + 7) / 8;
}

static void encode_values(struct chunk_writer *self, struct buffer *out)
{
    struct slice values = buffer_slice(&self->values);
    if (self->encoding == ENCODING_DICTIONARY) {
        unsigned width = bit_width((self->dictionary.entries.count - 1) | 1);
        buffer_append_byte(out, (uint8_t)width);
        hybrid_encode(numbers_in(&self->values), values.length / 2, width, out);
        self->dictionary_used = self->dictionary.entries.count;
        return;
    }
    if (self->encoding == ENCODING_DELTA) {
        size_t start = out->length;
        delta_encode(values, self->leaf->width, out);
        if (self->index.count > 0 || out->length - start < values.length / 8 * 7)
            return;
        out->length = start;
        self->encoding = ENCODING_PLAIN;
    }
    if (self->leaf->physical == PHYSICAL_BOOLEAN)
        encode_booleans(values, out);
    else
        buffer_append(out, values.data, values.length);
}

static void add_statistics(struct chunk_writer *self, const uint8_t *plain, size_t count)
{
    struct parquet_statistics part = statistics_of(self->leaf, plain, count);
    statistics_merge(self->leaf->field, &self->bounds, &part);
}

static void store_page(struct chunk_writer *self, struct page page, struct slice contents, struct buffer *out)
{
    self->chunk.encodings |= 1U << page.encoding;
    self->chunk.expanded_size +=
        page_write(page, contents, self->maker->compression, self->maker->compressor, out);
}

/* The open page becomes plain. */
static void give_up_dictionary(struct chunk_writer *self)
{
    struct buffer indexes = self->values;
    self->values = (struct buffer){0};
    self->encoding = ENCODING_PLAIN;
    for (size_t place = 0; place < indexes.length / 2; place++)
        repeat_plain(&self->values, dictionary_value(&self->dictionary, numbers_in(&indexes)[place]),
                     self->leaf->width, 1);
    buffer_free(&indexes);
}

static void end_page(struct chunk_writer *self)
{
    struct buffer *contents = &self->maker->contents;
    size_t count = self->definitions.length / 2;
    bool has_values = count > self->page_nulls;
    if (self->encoding == ENCODING_DICTIONARY && self->dictionary_used == 0 &&
        !(has_values && dictionary_pays(&self->dictionary)))
        give_up_dictionary(self);
    contents->length = 0;
    if (self->leaf->is_repeated)
        encode_levels(&self->repetitions, 1, contents);
    if (self->leaf->definition > 0)
        encode_levels(&self->definitions, self->leaf->definition, contents);
    if (has_values || self->encoding == ENCODING_DICTIONARY)
        encode_values(self, contents);
    if (has_values && self->encoding != ENCODING_DICTIONARY)
        add_statistics(self, self->values.data, count - self->page_nulls);
    size_t offset = self->pages.length;
    bool is_plain = !has_values && self->encoding == ENCODING_DELTA;
    store_page(
        self,
        (struct page){.encoding = is_plain ? ENCODING_PLAIN : self->encoding, .values = (uint32_t)count},
        buffer_slice(contents), &self->pages);
    *VECTOR_PUSH(self->index) = (struct page_location){offset, self->pages.length - offset, self->rows};
    self->chunk.statistics.values += count;
    self->chunk.statistics.nulls += self->page_nulls;
    self->rows += self->page_rows;
    self->definitions.length = self->repetitions.length = self->values.length = 0;
    self->page_rows = self->page_nulls = self->page_indexed = 0;
}

static void end_rows(struct chunk_writer *self, size_t count)
{
    self->page_rows += count;
    if (self->page_rows == PAGE_ROWS || self->values.length >= PAGE_SIZE ||
        self->definitions.length >= PAGE_SIZE || self->page_indexed >= PAGE_INDEXED)
        end_page(self);
}

static void add_values(struct chunk_writer *self, struct slice value, struct levels levels, size_t count)
{
    repeat_number(&self->definitions, levels.definition, count);
    if (self->leaf->is_repeated)
        repeat_number(&self->repetitions, levels.repetition, count);
    if (parquet_is_null(value)) {
        INVARIANT(levels.definition < self->leaf->definition);
        self->page_nulls += count;
        return;
    }
    if (self->encoding == ENCODING_DICTIONARY) {
        int index = dictionary_find(&self->dictionary, value, self->leaf->width, count);
        if (index != DICTIONARY_FULL) {
            repeat_number(&self->values, (uint16_t)index, count);
            self->page_indexed += count * value.length;
            return;
        }
        give_up_dictionary(self);
    }
    repeat_plain(&self->values, value, self->leaf->width, count);
}

void chunk_writer_add(struct chunk_writer *self, struct slice value, struct levels levels)
{
    add_values(self, value, levels, 1);
}

void chunk_writer_end_row(struct chunk_writer *self)
{
    end_rows(self, 1);
}

void chunk_writer_repeat(struct chunk_writer *self, struct slice value, size_t count)
{
    struct levels levels = {.definition = parquet_is_null(value) ? 0 : self->leaf->definition};
    for (size_t taken; count > 0; count -= taken) {
        taken = LESSER(LESSER(count, PAGE_ROWS - self->page_rows), PAGE_SIZE / (value.length + 1) + 1);
        add_values(self, value, levels, taken);
        end_rows(self, taken);
    }
}

/* These take values up to the one that fills the page, and return how many. */

static inline __attribute__((always_inline)) size_t
put_plain(struct chunk_writer *self, const struct slice *values, size_t count, size_t width)
{
    size_t taken = 0;
    size_t size = self->values.length;
    if (width > 0)
        size += width * (taken = LESSER(count, (PAGE_SIZE - size) / width + 1));
    for (; width == 0 && taken < count && size < PAGE_SIZE; taken++)
        size += 4 + values[taken].length;
    uint8_t *out = buffer_reserve(&self->values, size - self->values.length);
    for (size_t index = 0; index < taken; index++)
        if (LIKELY(!parquet_is_null(values[index])))
            out = plain_put(out, values[index], width);
    self->values.length = (size_t)(out - self->values.data);
    return taken;
}

/* It also stops before a value that the dictionary refuses. */
static size_t put_indexes(struct chunk_writer *self, const struct slice *values, size_t count)
{
    uint16_t *out = (uint16_t *)buffer_reserve(&self->values, 2 * count);
    size_t taken = 0;
    int index = 0;
    for (; taken < count && self->page_indexed < PAGE_INDEXED; taken++) {
        if (parquet_is_null(values[taken]))
            continue;
        index = dictionary_find(&self->dictionary, values[taken], self->leaf->width, 1);
        if (index == DICTIONARY_FULL)
            break;
        *out++ = (uint16_t)index;
        self->page_indexed += values[taken].length;
    }
    self->values.length = (size_t)((uint8_t *)out - self->values.data);
    if (index == DICTIONARY_FULL)
        give_up_dictionary(self);
    return taken;
}

static void put_definitions(struct chunk_writer *self, const struct slice *values, size_t count)
{
    uint16_t *definitions = add_numbers(&self->definitions, count);
    size_t present = 0;
    for (size_t index = 0; index < count; index++)
        present += definitions[index] = !parquet_is_null(values[index]);
    self->page_nulls += count - present;
    INVARIANT(present == count || self->leaf->definition > 0);
}

void chunk_writer_put(struct chunk_writer *self, const struct slice *values, size_t count)
{
    size_t width = self->leaf->width;
    for (size_t taken; count > 0; values += taken, count -= taken) {
        taken = LESSER(count, PAGE_ROWS - self->page_rows);
        taken = self->encoding == ENCODING_DICTIONARY ? put_indexes(self, values, taken)
                : width == 0                          ? put_plain(self, values, taken, 0)
                : width == 4                          ? put_plain(self, values, taken, 4)
                : width == 8                          ? put_plain(self, values, taken, 8)
                                                      : put_plain(self, values, taken, width);
        put_definitions(self, values, taken);
        end_rows(self, taken);
    }
}

size_t chunk_writer_held(const struct chunk_writer *self)
{
    return self->pages.length + self->values.length + self->definitions.length + self->repetitions.length +
           2 * self->dictionary.plain.length;
}

static void store_dictionary(struct chunk_writer *self, struct buffer *out)
{
    struct slice last = dictionary_value(&self->dictionary, self->dictionary_used - 1);
    const uint8_t *plain = self->dictionary.plain.data;
    add_statistics(self, plain, self->dictionary_used);
    store_page(self, (struct page){.is_dictionary = true, .values = (uint32_t)self->dictionary_used},
               slice_of(plain, (size_t)(last.data + last.length - plain)), out);
}

struct parquet_chunk chunk_writer_end(struct chunk_writer *self, struct page_index *index, struct buffer *out)
{
    size_t start = out->length;
    if (self->page_rows > 0)
        end_page(self);
    if (self->dictionary_used > 0)
        store_dictionary(self, out);
    struct parquet_chunk chunk = self->chunk;
    chunk.dictionary_size = out->length - start;
    buffer_append(out, self->pages.data, self->pages.length);
    chunk.statistics.size = out->length - start;
    chunk.statistics.least = self->bounds.least;
    chunk.statistics.greatest = self->bounds.greatest;
    *index = self->index;
    self->index = (struct page_index){0};
    VECTOR_EACH (location, *index)
        location->offset += chunk.dictionary_size;
    chunk_writer_free(self);
    chunk_writer_init(self, self->leaf, self->maker);
    return chunk;
}
