/* How one layout's rows become JSON, worked out once: every name already quoted, every shape parsed. */
#pragma once

#include "dataplane/encode/shape.h"

struct planned_column {
    struct buffer label; /* ,"name": */
    struct shape shape;
};

struct plan {
    VECTOR(struct planned_column) columns;
    size_t shown; /* all columns, but for a last one without a name, which is only part of the key */
    VECTOR(uint32_t) key;
    struct buffer
        ending;         /* what follows the timestamp: the source's name if it has one, and the line's end */
    size_t fixed_bound; /* the most that a row takes besides its values */
    bool nested;        /* some values' JSON has no bound in their length */
    bool with_before;
};

/* NULL if a shape is malformed. */
struct plan *plan_create(const struct layout *layout, const char *source_name, bool diff);
void plan_destroy(struct plan *plan);
