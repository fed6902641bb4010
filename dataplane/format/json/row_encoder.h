/* What is kept from one row of JSON to the next. */
#pragma once

#include "dataplane/format/json/literal.h"

struct row_encoder {
    struct literal_encoder literals;
    struct buffer line;
    int64_t wall; /* rows come in runs of one wall, so its digits are kept */
    uint8_t wall_text[48];
    size_t wall_length;
    uint8_t *labels[COLUMNS_MAX + 1]; /* where each column begins in the line that is being written */
};
