/* Finds and merges the bounds of a leaf's values. */
#pragma once

#include "drivers/parquet/footer.h"
#include "drivers/parquet/leaf.h"

/* Of `count` PLAIN values, at least one, which need BYTES_PADDING after them. */
struct parquet_statistics statistics_of(const struct leaf *leaf, const uint8_t *plain, size_t count);
void statistics_merge(const struct parquet_field *leaf, struct parquet_statistics *sum,
                      const struct parquet_statistics *part);
