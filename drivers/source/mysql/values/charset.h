/* Converts text in one character set to UTF-8. charsets.h makes them. */
#pragma once

#include "frontier/base/bytes.h"

#define NO_CHARACTER UINT32_MAX
/* In a table's entry: the server converts this character back to another code. NO_CHARACTER has it too. */
#define IS_ALIAS (UINT32_C(1) << 31)
#define UNICODE_LAST 0x10ffff
#define EUC_THIRD_SET 0x8f
/* GB 18030 numbers its sequences of four bytes. The first few are mapped by a table, and later ones count
 * through the planes above the first. */
#define GB_MAPPED 50400
#define GB_FIRST_ABOVE 189000

enum encoding {
    ENCODING_UTF8,
    ENCODING_UCS2,
    ENCODING_UTF16,
    ENCODING_UTF16LE,
    ENCODING_UTF32,
    ENCODING_TABLES,
};

struct charset {
    char *name;
    enum encoding encoding;
    bool keeps_ascii;
    /* Code points, perhaps with IS_ALIAS, or NO_CHARACTER. A set that has no longer sequences lacks their
     * tables. */
    uint32_t *singles;
    uint32_t *pairs;
    uint32_t *triples; /* by the two bytes after EUC_THIRD_SET */
    uint32_t *quads;
};

/* A byte of text becomes at most this many of UTF-8. */
#define CHARSET_EXPANSION_MAX 3

static inline bool charset_is_utf8(const struct charset *charset)
{
    return charset->encoding == ENCODING_UTF8;
}

/* What is no character of the set becomes a question mark, as it does on the server. */
uint8_t *charset_put(const struct charset *charset, uint8_t *out, struct slice text);
void charset_append(const struct charset *charset, struct slice text, struct buffer *utf8);
/* Whether its UTF-8 stands for this text alone: it has only characters, each by its usual code. */
bool charset_converts_exactly(const struct charset *charset, struct slice text);
