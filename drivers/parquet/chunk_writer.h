/* Gathers one leaf's values into pages, for one row group after another.
 *
 * Integers are written as deltas, unless the first page shows that this saves little. Other values but
 * booleans start with a dictionary, and are plain from the page in which that is given up. */
#pragma once

#include "drivers/parquet/dictionary.h"
#include "drivers/parquet/page.h"

/* What the chunks of one file share. */
struct page_maker {
    enum compression compression;
    struct compressor *compressor;
    struct buffer contents;
};

struct levels {
    uint16_t definition;
    uint16_t repetition;
};

struct chunk_writer {
    const struct leaf *leaf;
    struct page_maker *maker;
    enum page_encoding encoding;
    struct dictionary dictionary;
    size_t dictionary_used; /* the entries that finished pages may refer to */

    /* The open page. Levels and indexes have 16 bits. */
    struct buffer definitions;
    struct buffer repetitions;
    struct buffer values; /* plain, or indexes */
    size_t page_rows;
    size_t page_nulls;
    size_t page_indexed; /* the bytes that its indexes stand for */

    struct buffer pages;
    struct page_index index;
    uint64_t rows; /* in those pages */
    struct parquet_chunk chunk;
    struct parquet_statistics bounds; /* of the values that are not null */
};

void chunk_writer_init(struct chunk_writer *self, const struct leaf *leaf, struct page_maker *maker);
void chunk_writer_free(struct chunk_writer *self);

/* A row for each value, in a top-level leaf. */
void chunk_writer_put(struct chunk_writer *self, const struct slice *values, size_t count);
/* Rows that each have this one value, or a null at level 0. */
void chunk_writer_repeat(struct chunk_writer *self, struct slice value, size_t count);
/* One of a row's values, in a nested leaf. */
void chunk_writer_add(struct chunk_writer *self, struct slice value, struct levels levels);
void chunk_writer_end_row(struct chunk_writer *self);

size_t chunk_writer_held(const struct chunk_writer *self);
/* Appends the chunk, and hands over its index. The chunk's offsets are left as 0. */
struct parquet_chunk chunk_writer_end(struct chunk_writer *self, struct page_index *index,
                                      struct buffer *out);
