/* What a source's stored catalog knows of the columns that a table's rows in the sink may have. Under
 * schema_change_policy=minimal, old rows are not written again when columns change. */
#pragma once

#include "frontier/base/memory.h"

struct recorded_column {
    char *name;
    uint32_t number; /* the same for all names of one column */
    bool is_added;   /* since the last scan, so it is null in the rows that lack it */
};

struct column_record {
    VECTOR(struct recorded_column) names; /* all since the last scan; none if no record is kept */
    struct text_list current;             /* the names of today, in the table's order */
};

static inline void column_record_free(struct column_record *self)
{
    VECTOR_EACH (column, self->names)
        free(column->name);
    VECTOR_FREE(self->names);
    text_list_free(&self->current);
}
