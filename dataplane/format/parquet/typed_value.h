/* A column's text as a value of its field. */
#pragma once

#include "dataplane/format/json/literal.h"
#include "dataplane/format/parquet/scalars.h"

/* All zeros is ready. */
struct typing_scratch {
    struct literal_encoder literals;
    struct buffer unquoted;
};

struct typed_column {
    const struct parquet_field *field;
    const struct data_type *type;
    const struct shape *shape;
};

/* The text needs BYTES_PADDING after it. Nothing is appended for FIT_NONE. */
enum fit typed_value_append(struct typing_scratch *scratch, struct typed_column column, struct slice text,
                            struct buffer *out);
void typing_scratch_free(struct typing_scratch *scratch);

/* As in JSON, a byte that is not part of valid UTF-8 is taken for Latin-1. */
void text_append_utf8(struct buffer *out, struct slice text);
/* A list's elements' shape. */
const struct shape *shape_of_elements(const struct shape *shape);
/* Decodes it. */
bool base64_append(struct slice text, struct buffer *out);
