/* Whether a table is still as its owner left it. */
#pragma once

#include "control/iceberg/metadata.h"

/* How far a table has got. An owner that stores it finds out if the table is dropped, replaced, or restored
 * from an older backup. All zeros is that of a table with no commit. */
struct iceberg_mark {
    char uuid[UUID_TEXT_SIZE];
    int64_t sequence_number;
};

struct iceberg_owner {
    uint64_t id;
    struct iceberg_mark mark;
};

/* `table` is NULL if there is none. An error is fatal, and is a clause about the table. */
bool ownership_check(const struct iceberg_owner *owner, const struct iceberg_metadata *table,
                     struct error *error);
