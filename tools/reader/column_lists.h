/* The column lists among one source's rows of a table, and how a row of any of them is shown with the columns
 * that the table has at the chosen time. */
#pragma once

#include "drivers/source/column_record.h"
#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"

struct column_list {
    uint64_t schema; /* as in its files' names */
    struct text_list names;
    bool is_in_order;        /* it was taken from a row without `unchanged` */
    bool is_alive;           /* one of the table's rows has it */
    struct timestamp newest; /* of its rows */
};

struct column_lists {
    VECTOR(struct column_list) lists;
    bool has_catalog; /* which says that the table has one list at a time */
    struct column_record record;
    const struct text_list *shown; /* once settled; NULL if each row is shown with its own columns */
};

void column_lists_free(struct column_lists *self);
/* The number of a SCHEMA's list. A new one has no names yet. */
uint32_t column_lists_find(struct column_lists *self, uint64_t schema);
/* Once it is known which lists are alive. With `is_latest`, the record is not older than any row. Returns
 * false if the rows differ in their columns, and the record does not say how those belong together. */
bool column_lists_settle(struct column_lists *self, bool is_latest);
/* NULL if the record lacks the name. */
const struct recorded_column *column_lists_recorded(const struct column_lists *self, const char *name);
