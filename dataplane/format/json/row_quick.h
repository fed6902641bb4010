/* The commonest change, a new row with no old one, in one pass from its tuple or its line to JSON. These give
 * the same bytes as splitting it and calling row_json_write. They return NULL for a row that they leave to
 * that: a malformed one, one with unchanged values, or a line with escapes. */
#pragma once

#include "dataplane/format/json/row_json.h"

/* For a plan that `is_quick`, into row_json_bound bytes and BYTES_PADDING. Returns the line's end. */
typedef uint8_t *quick_writer(struct row_encoder *encoder, const struct plan *plan, struct timestamp time,
                              struct slice row, uint8_t *out);

struct run;

struct quick_writers {
    quick_writer *of_tuple;
    quick_writer *of_line;
    /* As a format's `append`, with those two compiled into its loop. */
    bool (*append)(struct run *run);
};

/* All are NULL where the processor lacks AVX2. */
struct quick_writers quick_writers_find(void);
