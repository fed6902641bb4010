/* One line of a data file, wrapped or bare, held to the rules that concern it alone. */
#pragma once

#include "tools/reader/version.h"

enum row_field {
    FIELD_AFTER,
    FIELD_KEY,
    FIELD_UPDATED,
    FIELD_SOURCE,
    FIELD_BEFORE,
    FIELD_UNCHANGED,
    FIELD_MOVED_FROM,
    FIELD_TRUNCATE,
    FIELD_GAP,
    FIELD_DELETE_WHERE,
    FIELD_COUNT,
};

/* All zeros is ready. What it holds is valid until the next line, and points into this one. */
struct row_reader {
    struct parser parser;
    struct slice texts[FIELD_COUNT]; /* empty for a field that is missing */
    struct cells after;              /* the `unchanged` columns too */
    struct cells before;
    struct digest key;
    struct digest moved_from;
    size_t key_length;
    size_t moved_from_length;
    struct timestamp time;
    struct buffer source;
    bool is_bare;
};

/* Returns NULL, or what is wrong with the line. */
const char *row_reader_read(struct row_reader *self, struct slice line);
void row_reader_free(struct row_reader *self);
/* True if the field is there, and not null. */
bool row_reader_has(const struct row_reader *self, enum row_field field);

/* Reads an array, and counts its items. */
struct digest key_read(struct parser *parser, size_t *length);
/* Reads a string that has the rows' form of a timestamp. */
struct timestamp time_read(struct parser *parser);
