/* Reads the Parquet files that writer.h writes, and refuses what it does not know. It fetches only the pages
 * that it needs. */
#pragma once

#include "drivers/parquet/footer.h"
#include "frontier/base/error.h"

struct parquet_input {
    const char *name; /* for errors; it is copied */
    uint64_t size;
    /* Fills `out` with exactly these bytes, which lie within the file. Its error is passed on as it is. */
    bool (*read)(void *context, uint64_t offset, size_t length, uint8_t *out, struct error *error);
    void *context;
};

/* The bytes and the descriptor stay the caller's, and must outlive the reader. */
struct parquet_input parquet_input_of_bytes(const char *name, const struct slice *bytes);
struct parquet_input parquet_input_of_descriptor(const char *name, const int *descriptor, uint64_t size);

struct parquet_reader {
    struct parquet_input input;
    struct parquet_footer footer;
    size_t page_size_max; /* a page that would take more memory counts as damaged; it can be lowered */
    uint64_t tail_offset;
    struct buffer tail; /* what precedes the footer, with all offset indexes */
};

/* Reads the footer. NULL on an error, which is fatal if the file is damaged. */
struct parquet_reader *parquet_reader_open(struct parquet_input input, struct error *error);
/* After its cursors. It takes NULL. */
void parquet_reader_close(struct parquet_reader *self);

/* Appends bytes of the file, which must lie before its footer. */
bool parquet_reader_fetch(const struct parquet_reader *self, uint64_t offset, size_t length,
                          struct buffer *out, struct error *error);
/* Says that a part of the file is damaged, and returns false. */
bool parquet_reader_refuse(const struct parquet_reader *self, const char *part, struct error *error);

/* Over some top-level fields, given by their places. A place of -1 always reads as null. With NULL for
 * `fields` it takes the first `count`. A reader can have several cursors. */
struct parquet_cursor *parquet_cursor_open(struct parquet_reader *reader, const int *fields, size_t count);
/* Gives a value for each of the cursor's fields, valid until its next call. Rows count from 0 through the
 * file, and can be asked for in any order: the next is cheap, and a far one costs a page of each leaf. */
bool parquet_cursor_read(struct parquet_cursor *self, uint64_t row, struct slice *values,
                         struct error *error);
/* It takes NULL. */
void parquet_cursor_close(struct parquet_cursor *self);
