/* What one snapshot changes in a table. */
#pragma once

#include <roaring/roaring.h>

#include "control/iceberg/file.h"

struct iceberg_deletion {
    const char *path;                  /* of a data file that is live, or that this commit adds */
    const roaring_bitmap_t *positions; /* all its deleted rows, with those of earlier commits */
};

struct iceberg_property {
    const char *name;
    const char *value;
};

/* All is borrowed, except that a commit takes the added files and empties their list, even if it fails. */
struct iceberg_change {
    struct iceberg_files added;
    VECTOR(const char *) removed; /* data files' paths; their delete files go with them */
    VECTOR(struct iceberg_deletion) deletions;
    const struct parquet_field *schema;         /* all numbered; NULL keeps the present one */
    VECTOR(struct iceberg_property) properties; /* go into the snapshot's summary and the table */
    bool is_rewrite;                            /* the rows stay the same, as in a compaction */
};
