/* What is kept from one row of JSON to the next. */
#pragma once

#include "dataplane/format/json/literal.h"

/* The text of the last row's timestamp, in pieces that change at different paces. */
struct time_text {
    uint8_t head[32]; /* the field's name, and all but the wall's last eight digits */
    size_t head_length;
    uint64_t wall_base; /* the wall without those */
    int64_t wall;
    uint64_t wall_digits; /* those eight, or as many as there are */
    size_t wall_length;
    uint64_t logical_base; /* the counter without its last two digits */
    uint64_t logical_digits;
};

struct row_encoder {
    struct literal_encoder literals;
    struct buffer line;
    struct time_text time;
    uint8_t *labels[COLUMNS_MAX + 1]; /* where each column begins in the line that is being written */
};
