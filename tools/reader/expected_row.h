/* Turns a database's own JSON of a row into what a feed must have for it. It shares nothing with the feed's
 * encoder, which never sees that JSON. */
#pragma once

#include "drivers/source/hash_key.h"
#include "drivers/source/inspector.h"
#include "tools/reader/parser.h"

struct expected_column {
    const struct value_outline *outline;
    uint32_t key_place; /* from 1, or 0 */
    bool is_hashed;
    /* Where the last row's value lies in `row`. */
    size_t start;
    size_t end;
};

struct expected_row {
    VECTOR(struct expected_column) columns;
    struct value_hasher *hasher; /* borrowed; without one, hashed values become null */
    struct buffer row;
    struct buffer key;
    struct parser parser;
    struct buffer mended;
    struct buffer unhexed;
    const uint8_t *copied; /* the input up to here is in `row` */
};

/* Fills `row` and `key`. False if the text is not JSON. */
bool expected_row_make(struct expected_row *self, struct slice json);
void expected_row_free(struct expected_row *self);

/* As a feed does, it takes each byte that is not part of a UTF-8 character for Latin-1. */
struct slice text_as_utf8(struct slice text, struct buffer *room);
