/* The texts of rows, in a temporary file, so that a sort need only move their places. */
#pragma once

#include "tools/reader/scratch.h"

#define NO_ROW UINT64_MAX

struct stored_row {
    uint64_t predecessor; /* the place of the row that has its `unchanged` values, or NO_ROW */
    uint64_t length;
    uint32_t columns; /* the number of its column list */
    bool has_unchanged;
};

struct row_store {
    struct scratch file;
    struct buffer pending; /* on its way to the file's end */
    struct buffer window;
    uint64_t window_start;
};

struct row_store row_store_new(struct error *error);
void row_store_free(struct row_store *self);
/* Gives the row's place. Places rise. */
uint64_t row_store_add(struct row_store *self, uint32_t columns, bool has_unchanged, struct slice text);
/* Call it after the last row is added, and before any of the rest. */
void row_store_finish(struct row_store *self);
void row_store_link(struct row_store *self, uint64_t place, uint64_t predecessor);
/* For rising places, once all are linked. The text is valid until the next call. */
struct stored_row row_store_read_on(struct row_store *self, uint64_t place, struct slice *text);
/* For any place. */
struct stored_row row_store_fetch(struct row_store *self, uint64_t place, struct buffer *text);
