/* Reads a change file. change_schema.h has its fields. */
#pragma once

#include "dataplane/format/parquet/change_schema.h"
#include "drivers/parquet/reader.h"
#include "frontier/base/timestamp.h"

/* Sources with the same names, types and key share files, but each numbers the columns in its own way. */
struct change_origin {
    char *source;         /* empty if it has no name */
    struct layout layout; /* the topic, the key, and each column's name in the source, id, shape and type */
};

/* What a change file's footer says besides its schema. */
struct change_heading {
    VECTOR(struct change_origin) origins; /* at least one, and one for each source */
    bool is_scan;                         /* it is of one source, and its rows have one wall */
    bool has_truncate;                    /* or a delete_where */
};

#define CHANGE_HEADING_PROPERTY "tidemark.heading"

/* The property's value, to be freed. */
char *change_heading_encode(const struct change_heading *self);
void change_heading_free(struct change_heading *self);

/* Values of columns, with the __exact__ that goes with them. */
struct typed_row {
    const struct slice *values; /* NULL if there is no such row */
    struct slice exact;         /* see typed_row_exact */
};

struct typed_change {
    enum operation operation;
    struct timestamp time;
    const struct change_origin *origin;
    bool follows_gap;
    struct slice where;          /* of a delete_where */
    struct typed_row row;        /* by column; always there */
    const bool *unchanged;       /* by column; NULL if none is */
    struct typed_row moved_from; /* in the key's order */
    struct typed_row before;     /* by column */
};

struct change_file {
    struct parquet_reader *reader; /* column i is its top-level field i */
    struct change_heading heading;
    const struct layout *layout; /* the first origin's */
    int own[OWN_FIELDS];         /* the places of those fields, or -1 */
    struct change_cursor *cursor;
};

/* NULL on an error. */
struct change_file *change_file_open(struct parquet_input input, struct error *error);
/* It takes NULL. */
void change_file_close(struct change_file *self);
/* As parquet_cursor_read. The change is valid until the next call. */
bool change_file_read(struct change_file *self, uint64_t row, struct typed_change *change,
                      struct error *error);
/* The least and the greatest of its rows' walls, from the footer. */
void change_file_walls(const struct change_file *self, int64_t *least, int64_t *greatest);

/* The source's text of a value that got a stand-in, or null. It takes the column's name in the source. */
struct slice typed_row_exact(struct typed_row row, const char *name);
