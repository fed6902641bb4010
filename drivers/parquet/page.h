/* Pages as they are stored, and the offset index that lists a chunk's. */
#pragma once

#include "drivers/compression/compressor.h"
#include "drivers/parquet/encodings.h"
#include "drivers/parquet/reader.h"

struct page {
    bool is_dictionary;
    enum page_encoding encoding;
    uint32_t values; /* with the nulls */
    uint32_t expanded_size;
    struct slice stored;
};

/* Appends the header and the compressed contents. Returns how long that would be without compression. */
size_t page_write(struct page page, struct slice contents, enum compression compression,
                  struct compressor *compressor, struct buffer *out);
/* False unless the bytes are one page, whose checksum holds. */
bool page_parse(struct page *page, struct slice bytes);
/* Replaces what the buffer holds. */
bool page_expand(const struct page *page, enum compression compression, struct buffer *contents);

/* Of a data page, which starts with a row. */
struct page_location {
    uint64_t offset; /* in its chunk */
    uint64_t size;
    uint64_t first_row; /* in its group */
};

struct page_index {
    struct page_location *items;
    size_t count;
};

void page_index_encode(const struct page_index *index, uint64_t chunk_offset, struct buffer *out);
/* Replaces the index with a chunk's, whose pages it has checked to cover that chunk and its rows. */
bool page_index_read(struct page_index *index, const struct parquet_reader *reader,
                     const struct parquet_chunk *chunk, uint64_t rows, struct error *error);
