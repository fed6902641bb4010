#include "drivers/parquet/page.h"

#include <isa-l/crc.h>

#include "drivers/compression/expander.h"
#include "drivers/parquet/thrift.h"

#define HEADER_SIZE_MAX 64

/* The numbers of parquet.thrift. */
enum {
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2
};
enum {
    HEADER_TYPE = 1,
    HEADER_EXPANDED,
    HEADER_STORED,
    HEADER_CRC,
    HEADER_DATA,
    HEADER_DICTIONARY = 7
};
enum {
    DETAIL_VALUES = 1,
    DETAIL_ENCODING,
    DETAIL_DEFINITIONS,
    DETAIL_REPETITIONS
};
enum {
    INDEX_LOCATIONS = 1
};
enum {
    LOCATION_OFFSET = 1,
    LOCATION_SIZE,
    LOCATION_FIRST_ROW
};

static uint32_t checksum_of(struct slice bytes)
{
    return crc32_gzip_refl(0, bytes.data, bytes.length);
}

/* A fuzzer would get no changed page past its checksum. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define CHECKS_PAGES false
#else
#define CHECKS_PAGES true
#endif

static void encode_header(const struct page *page, struct buffer *out)
{
    struct thrift_writer thrift = {.out = out};
    thrift_begin(&thrift, THRIFT_ITEM);
    thrift_put_i32(&thrift, HEADER_TYPE, page->is_dictionary ? PAGE_DICTIONARY : PAGE_DATA);
    thrift_put_i32(&thrift, HEADER_EXPANDED, (int32_t)page->expanded_size);
    thrift_put_i32(&thrift, HEADER_STORED, (int32_t)page->stored.length);
    thrift_put_i32(&thrift, HEADER_CRC, (int32_t)checksum_of(page->stored));
    thrift_begin(&thrift, page->is_dictionary ? HEADER_DICTIONARY : HEADER_DATA);
    thrift_put_i32(&thrift, DETAIL_VALUES, (int32_t)page->values);
    thrift_put_i32(&thrift, DETAIL_ENCODING, page->encoding);
    if (!page->is_dictionary) {
        thrift_put_i32(&thrift, DETAIL_DEFINITIONS, ENCODING_RLE);
        thrift_put_i32(&thrift, DETAIL_REPETITIONS, ENCODING_RLE);
    }
    thrift_end(&thrift);
    thrift_end(&thrift);
}

/* The header's length depends on the contents, so those are compressed a little further on and moved back. */
size_t page_write(struct page page, struct slice contents, enum compression compression,
                  struct compressor *compressor, struct buffer *out)
{
    INVARIANT(FRAME_BOUND(contents.length) <= INT32_MAX);
    size_t start = out->length;
    uint8_t *frame = buffer_reserve(out, HEADER_SIZE_MAX + FRAME_BOUND(contents.length)) + HEADER_SIZE_MAX;
    page.expanded_size = (uint32_t)contents.length;
    page.stored = compression == COMPRESSION_NONE
                      ? contents
                      : slice_of(frame, compressor_write_frame(compressor, compression, contents, frame));
    encode_header(&page, out);
    size_t header_size = out->length - start;
    memmove(out->data + out->length, page.stored.data, page.stored.length);
    out->length += page.stored.length;
    return header_size + contents.length;
}

static void decode_details(struct thrift_reader *thrift, struct page *page)
{
    THRIFT_FIELDS (thrift, id)
        if (id == DETAIL_VALUES)
            page->values = (uint32_t)thrift_take_count(thrift, INT32_MAX);
        else if (id == DETAIL_ENCODING)
            page->encoding = (enum page_encoding)thrift_take_count(thrift, ENCODING_DICTIONARY);
        else
            thrift_skip(thrift);
}

bool page_parse(struct page *page, struct slice bytes)
{
    struct thrift_reader thrift = {.rest = bytes};
    uint64_t stored_size = 0;
    bool has_checksum = false;
    uint32_t checksum = 0;
    *page = (struct page){0};
    THRIFT_FIELDS (&thrift, id) {
        has_checksum |= CHECKS_PAGES && id == HEADER_CRC;
        page->is_dictionary |= id == HEADER_DICTIONARY;
        if (id == HEADER_EXPANDED)
            page->expanded_size = (uint32_t)thrift_take_count(&thrift, INT32_MAX);
        else if (id == HEADER_STORED)
            stored_size = thrift_take_count(&thrift, INT32_MAX);
        else if (id == HEADER_CRC)
            checksum = (uint32_t)thrift_take_integer(&thrift);
        else if (id == HEADER_DATA || id == HEADER_DICTIONARY)
            decode_details(&thrift, page);
        else
            thrift_skip(&thrift);
    }
    page->stored = thrift.rest;
    return !thrift.failed && page->values > 0 && stored_size == page->stored.length &&
           (!has_checksum || checksum == checksum_of(page->stored));
}

bool page_expand(const struct page *page, enum compression compression, struct buffer *contents)
{
    contents->length = 0;
    uint8_t *out = buffer_reserve(contents, page->expanded_size);
    contents->length = page->expanded_size;
    return expand_frame(compression, page->stored, out, page->expanded_size);
}

void page_index_encode(const struct page_index *index, uint64_t chunk_offset, struct buffer *out)
{
    struct thrift_writer thrift = {.out = out};
    thrift_begin(&thrift, THRIFT_ITEM);
    thrift_put_list(&thrift, INDEX_LOCATIONS, THRIFT_STRUCT, index->count);
    VECTOR_EACH (location, *index) {
        thrift_begin(&thrift, THRIFT_ITEM);
        thrift_put_i64(&thrift, LOCATION_OFFSET, chunk_offset + location->offset);
        thrift_put_i32(&thrift, LOCATION_SIZE, (int32_t)location->size);
        thrift_put_i64(&thrift, LOCATION_FIRST_ROW, location->first_row);
        thrift_end(&thrift);
    }
    thrift_end(&thrift);
}

static void decode_location(struct thrift_reader *thrift, uint64_t chunk_offset,
                            struct page_location *location)
{
    THRIFT_FIELDS (thrift, id)
        if (id == LOCATION_OFFSET)
            location->offset = thrift_take_count(thrift, INT64_MAX) - chunk_offset;
        else if (id == LOCATION_SIZE)
            location->size = thrift_take_count(thrift, INT32_MAX);
        else if (id == LOCATION_FIRST_ROW)
            location->first_row = thrift_take_count(thrift, INT64_MAX);
        else
            thrift_skip(thrift);
}

static bool covers(const struct page_index *index, const struct parquet_chunk *chunk, uint64_t rows)
{
    uint64_t offset = chunk->dictionary_size;
    VECTOR_EACH (location, *index) {
        bool follows = location == index->items ? location->first_row == 0
                                                : location->first_row > location[-1].first_row;
        if (!follows || location->first_row >= rows || location->offset != offset)
            return false;
        offset += location->size;
    }
    return index->count > 0 && offset == chunk->statistics.size;
}

bool page_index_read(struct page_index *index, const struct parquet_reader *reader,
                     const struct parquet_chunk *chunk, uint64_t rows, struct error *error)
{
    struct thrift_reader thrift = {
        .rest = slice_of(reader->tail.data + (chunk->index_offset - reader->tail_offset), chunk->index_size)};
    VECTOR_FREE(*index);
    THRIFT_FIELDS (&thrift, id) {
        if (id != INDEX_LOCATIONS) {
            thrift_skip(&thrift);
            continue;
        }
        THRIFT_STRUCTS (&thrift, left)
            decode_location(&thrift, chunk->offset, VECTOR_PUSH(*index));
    }
    return (!thrift.failed && covers(index, chunk, rows)) ||
           parquet_reader_refuse(reader, "an offset index", error);
}
