/* The log names a table's columns, in the order of their numbers, and does not number them. A name proves
 * little, as columns can pass it on. This finds every number that each may have had. It does no I/O. */
#pragma once

#include "frontier/schema/layout.h"

/* A column that the table may have had at that point of the log. */
struct numbered_column {
    uint32_t number;
    const char *name; /* only if it has had no other since the stored catalog */
    enum {
        PRESENCE_DOUBTFUL,
        PRESENCE_CERTAIN,
        PRESENCE_IN_TURN, /* it was added since and is still there, so it is present if a later one is */
    } presence;
    bool is_dropped_later; /* as far as the ids of transactions show */
};

/* In the order of their numbers. */
struct numbered_columns {
    struct numbered_column *items;
    size_t count;
};

/* Gives, for each logged column, a flag for each of the numbered ones: whether it may be that one. All are
 * false if nothing explains the log's columns. To be freed. */
bool *column_numbers_match(const struct layout *logged, const struct numbered_columns *numbered);
