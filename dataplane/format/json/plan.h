/* How one layout's rows become JSON, worked out once: every name already quoted, every shape parsed. */
#pragma once

#include "dataplane/format/json/shape.h"

struct planned_column {
    struct buffer label; /* ,"name": */
    struct shape shape;
};

#define STEP_SIZE 32

/* A text to write, and the value that follows it. */
struct step {
    uint8_t text[STEP_SIZE - 4];
    uint8_t length; /* 0 if the text does not fit */
    char kind;
    uint16_t column;
};

/* What an ordinary row needs lies together, as a core with many tables finds none of it in its cache. */
struct plan {
    VECTOR(struct planned_column) columns;
    size_t shown; /* see layout_shown_columns */
    size_t key_length;
    size_t fixed_bound; /* the most that a row takes besides its values */
    bool nested;        /* some values' JSON has no bound in their length */
    bool with_before;
    bool is_bare;
    bool is_quick; /* it is not nested, and has columns, all of them shown */
    struct buffer
        *ending;         /* what follows the timestamp: the source's name if it has one, and the line's end */
    struct step steps[]; /* the ending, the shown columns, and the key's */
};

/* NULL if a shape is malformed. */
struct plan *plan_create(const struct layout *layout, const char *source_name, bool diff);
void plan_destroy(struct plan *plan);
