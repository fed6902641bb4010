/* What a Parquet file says of itself. */
#pragma once

#include "drivers/parquet/statistics.h"
#include "frontier/schema/output.h"

#define PARQUET_MAGIC "PAR1"
#define PARQUET_MAGIC_SIZE 4

/* One leaf's pages in one row group. */
struct parquet_chunk {
    struct parquet_statistics statistics;
    enum compression compression;
    uint32_t encodings;       /* a bit for each */
    uint64_t offset;          /* of its first page */
    uint64_t dictionary_size; /* of that page, if it is a dictionary; else 0 */
    uint64_t expanded_size;
    uint64_t index_offset; /* of its offset index */
    uint32_t index_size;
};

struct parquet_group {
    uint64_t first_row;
    uint64_t rows;
    struct parquet_chunk *chunks; /* by leaf */
};

struct parquet_property {
    char *key;
    char *value;
};

struct parquet_footer {
    struct parquet_field schema;
    uint64_t rows;
    VECTOR(struct parquet_group) groups;
    VECTOR(struct parquet_property) properties;
};

/* NULL if there is none. */
const char *parquet_footer_property(const struct parquet_footer *self, const char *key);
/* Of a leaf in the whole file; see parquet_field_first_leaf. */
struct parquet_statistics parquet_footer_statistics(const struct parquet_footer *self, size_t leaf);

/* Appends the FileMetaData. */
void parquet_footer_encode(const struct parquet_footer *self, struct buffer *out);
/* Fills a zeroed footer, which the caller frees either way. All pages and indexes lie before `data_end`. */
bool parquet_footer_decode(struct parquet_footer *self, struct slice bytes, uint64_t data_end);
void parquet_footer_free(struct parquet_footer *self);
