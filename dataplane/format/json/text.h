/* Copies a database's text into JSON. Each routine has a scalar and a vector form with equal results.
 * A byte that is not part of valid UTF-8 is taken for Latin-1, which keeps distinct texts distinct more
 * often than a replacement character would. Both sides need BYTES_PADDING after them. */
#pragma once

#include "frontier/base/bytes.h"

/* No routine here writes more than this for each byte that it reads. */
#define TEXT_EXPANSION_MAX 6

/* Each returns the end of what it wrote. */
struct text_routines {
    const char *name;
    /* The inside of a JSON string. */
    uint8_t *(*escape)(uint8_t *out, const uint8_t *text, size_t length);
    /* A JSON document, on one line. */
    uint8_t *(*embed)(uint8_t *out, const uint8_t *text, size_t length);
    /* A number as it is, or as a string if JSON has no such number: NaN and the infinities. */
    uint8_t *(*number)(uint8_t *out, const uint8_t *text, size_t length);
};

extern const struct text_routines text_scalar;
/* NULL where the processor lacks AVX2. */
const struct text_routines *text_avx2(void);
const struct text_routines *text_fastest(void);

/* The scalar steps, which the vector forms fall back on. Each takes one character from `*text`. */
uint8_t *text_escape_character(uint8_t *out, const uint8_t **text, const uint8_t *end);
uint8_t *text_embed_character(uint8_t *out, const uint8_t **text, const uint8_t *end);
