/* Parquet's encodings of small numbers and of integers. What is decoded needs BYTES_PADDING after it. */
#pragma once

#include "frontier/base/bytes.h"

/* Parquet's numbers. */
enum page_encoding {
    ENCODING_PLAIN = 0,
    ENCODING_RLE = 3,
    ENCODING_DELTA = 5,
    ENCODING_DICTIONARY = 8,
};

/* Runs and packed groups of numbers of up to 16 bits, for levels and for a dictionary's indexes. */
void hybrid_encode(const uint16_t *values, size_t count, unsigned width, struct buffer *out);
void hybrid_encode_run(uint16_t value, size_t count, unsigned width, struct buffer *out);
/* False unless there are `count` values, none of them above `most`. */
bool hybrid_decode(struct slice bytes, unsigned width, unsigned most, uint16_t *values, size_t count);

/* DELTA_BINARY_PACKED, from and to at least one PLAIN integer of 4 or 8 bytes. */
void delta_encode(struct slice plain, size_t width, struct buffer *out);
bool delta_decode(struct slice bytes, size_t width, uint8_t *plain, size_t count);
