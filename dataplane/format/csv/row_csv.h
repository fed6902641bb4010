/* One row as a record of RFC 4180, in the dialect of PostgreSQL's COPY: values are the database's own text,
 * NULL is nothing, and the empty string is two quotes. */
#pragma once

#include "frontier/schema/layout.h"
#include "frontier/schema/row.h"

/* The name of the column that a feed of several sources adds. */
#define CSV_SOURCE_COLUMN "__source__"

struct csv_plan {
    size_t columns;
    struct buffer header; /* empty unless each file starts with one */
    struct buffer ending; /* the source's column if there is one, and the line's end */
};

/* For the layout's first `columns`, and the source's column unless its name is NULL. */
struct csv_plan *csv_plan_create(const struct layout *layout, size_t columns, const char *source_name,
                                 bool has_header);
void csv_plan_destroy(struct csv_plan *plan);

/* The most that a row takes, whose values have `size` bytes together. */
static inline size_t row_csv_bound(const struct csv_plan *plan, size_t size)
{
    return 2 * size + 3 * plan->columns + plan->ending.length;
}

/* Into row_csv_bound bytes. They and each value need BYTES_PADDING after them. Returns the line's end. */
uint8_t *row_csv_write(const struct csv_plan *plan, const struct value *row, uint8_t *out);
