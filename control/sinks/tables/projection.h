/* Turns the rows of a file into rows of a mapping: a value for each of its columns, in its field's type, and
 * last the map of exact texts, by the mapping's names. */
#pragma once

#include "control/sinks/tables/columns.h"
#include "dataplane/format/parquet/change_file.h"

struct projected_column {
    size_t from; /* among the values that are read */
    size_t to;   /* in the mapping */
    const char *old_name;
    const struct parquet_field *old_type;
    const struct parquet_field *wider_type; /* NULL if it is the same */
    struct buffer widened;
};

/* It borrows the columns, and the file's names and types. */
struct projection {
    const struct table_columns *columns;
    const struct mapping *mapping;
    VECTOR(struct projected_column) links;
    bool is_lossy; /* a column has a type that its field cannot take. Its source then scans those rows */
    struct buffer exact;
};

void projection_link(struct projection *self, size_t from, size_t to, const char *old_name,
                     const struct parquet_field *old_type);
/* Links the columns of a change file, for a source's rows at this wall. */
void projection_link_changes(struct projection *self, const struct change_file *file,
                             const struct change_origin *origin, int64_t wall);
/* Leaves a column that has no link as it is. The row is valid until the next. */
void projection_apply(struct projection *self, struct typed_row read, struct slice *row);
void projection_free(struct projection *self);

/* A row of nulls, to be freed. */
struct slice *mapped_row_create(const struct mapping *mapping);
/* The source's text of a value that got a stand-in, or null. */
struct slice mapped_row_exact(const struct mapping *mapping, const struct slice *row, size_t place);
/* Adds to a map of exact texts, unless the text is null. */
void exact_map_add(struct buffer *map, const char *name, struct slice text);

static inline struct slice exact_map_value(const struct buffer *map)
{
    return map->length > 0 ? buffer_slice(map) : PARQUET_NULL;
}
