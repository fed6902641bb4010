/* A set of a table's rows, named by their values: those of partitions that went with nothing in the log. It
 * is the `delete_where` of docs/consuming.md. Its types and comparisons are only such as any reader can
 * follow. */
#pragma once

#include "frontier/base/codec.h"

enum compared_by {
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_LESS,
    COMPARE_GREATER,
    COMPARE_AT_LEAST,
    COMPARE_HASH, /* an integer is in the hash partition "REMAINDER/MODULUS" */
    COMPARISONS,
};

enum compared_type {
    COMPARED_INTEGER,
    COMPARED_TIME, /* a date or a timestamp; a condition's is in the years 1 to 9999, or infinite */
    COMPARED_TEXT, /* by its bytes */
    COMPARED_TYPES,
};

extern const char *const comparison_names[COMPARISONS];
extern const char *const compared_type_names[COMPARED_TYPES];

struct condition {
    char *column;
    enum compared_type type;
    enum compared_by comparison;
    char *value; /* as a row's JSON has it, without quotes or escapes; NULL for null */
};

/* The rows that meet all of its conditions. */
struct box {
    struct condition *items;
    size_t count;
};

/* The rows that are in any of its boxes. */
struct region {
    struct box *items;
    size_t count;
};

struct row_filter {
    struct region region;
    bool is_outside; /* it takes the rows that the region lacks */
};

/* These three copy what they add. */
void box_add(struct box *box, struct condition condition);
void box_add_all(struct box *box, const struct box *other);
/* Joins a range to the one before, if that ends where it starts. */
void region_add_all(struct region *region, const struct region *other);
struct region region_intersect(const struct region *a, const struct region *b);
void box_free(struct box *box);
void region_code(struct codec *codec, struct region *region);
void region_free(struct region *region);

void row_filter_append_json(const struct row_filter *self, struct buffer *json);

/* Gives a column's value in the form of a condition's, or no data for null. It need last only until the next
 * call. */
typedef struct slice column_reader(void *row, const char *column);
bool row_filter_matches(const struct row_filter *self, column_reader *read, void *row);
