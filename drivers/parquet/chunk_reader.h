/* Reads one leaf of a file, a page at a time. */
#pragma once

#include "drivers/parquet/leaf.h"
#include "drivers/parquet/page.h"
#include "drivers/parquet/value.h"

/* It starts with only the first three set. */
struct chunk_reader {
    const struct parquet_reader *file;
    const struct leaf *leaf;
    size_t place; /* among the file's leaves */

    const struct parquet_group *group;
    struct page_index index;
    struct buffer window; /* bytes of the chunk */
    uint64_t window_offset;
    struct buffer dictionary_page;
    struct buffer dictionary; /* slices of that */

    /* The open page, which has been checked, so that taking its values cannot fail. */
    uint64_t first_row; /* in the file */
    uint64_t end_row;
    size_t count;
    struct buffer contents;
    struct buffer definitions; /* 16 bits each */
    struct buffer repetitions;
    struct buffer decoded; /* indexes, or plain values */
    const uint8_t *first_value;
    bool has_indexes;

    uint64_t row; /* the next that starts */
    size_t taken;
    const uint8_t *next_value;
};

void chunk_reader_free(struct chunk_reader *self);
/* Goes to the start of one of the file's rows. */
bool chunk_reader_seek(struct chunk_reader *self, uint64_t row, struct error *error);

static inline bool chunk_reader_is_at(const struct chunk_reader *self, uint64_t row)
{
    return row == self->row && row < self->end_row;
}

/* The next three need a value to be left in the page. */

static inline unsigned chunk_reader_definition(const struct chunk_reader *self)
{
    return ((const uint16_t *)self->definitions.data)[self->taken];
}

static inline bool chunk_reader_repeats(const struct chunk_reader *self)
{
    return self->leaf->is_repeated && ((const uint16_t *)self->repetitions.data)[self->taken] != 0;
}

static inline struct slice chunk_reader_take(struct chunk_reader *self)
{
    bool is_null = chunk_reader_definition(self) < self->leaf->definition;
    self->row += !chunk_reader_repeats(self);
    self->taken++;
    if (is_null)
        return PARQUET_NULL;
    if (!self->has_indexes)
        return plain_take(&self->next_value, self->leaf->width);
    self->next_value += 2;
    return ((const struct slice *)self->dictionary.data)[((const uint16_t *)self->next_value)[-1]];
}

/* Whether the row that was begun has another value. */
static inline bool chunk_reader_row_goes_on(const struct chunk_reader *self)
{
    return self->taken < self->count && chunk_reader_repeats(self);
}
