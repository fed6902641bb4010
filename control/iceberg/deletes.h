/* The deleted rows of one data file: in version 2 a position delete file, and in version 3 a deletion vector
 * in a Puffin file of its own. */
#pragma once

#include <roaring/roaring.h>

#include "control/iceberg/file.h"
#include "control/iceberg/metadata.h"

/* Appends the delete file, and describes it under a new path. */
struct iceberg_file *deletes_encode(const struct iceberg_metadata *table, const struct iceberg_file *data,
                                    const roaring_bitmap_t *positions, struct buffer *out);
/* From the whole of the data file's delete file. NULL if it is damaged. */
roaring_bitmap_t *deletes_decode(const struct iceberg_file *data, struct slice bytes);
