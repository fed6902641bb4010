/* The columns that a table's rows in the sink may have. Under schema_change_policy=minimal those are not all
 * the table's own of today: columns were added, dropped or renamed since its last scan. */
#pragma once

#include "drivers/source/postgres/catalog/facts.h"

struct column_name {
    char *name;
    uint32_t number;
};

struct column_history {
    VECTOR(struct column_name) names; /* no name twice; none if the history is not kept */
    uint32_t columns_ever;            /* the highest number so far */
    uint32_t columns_scanned;         /* the same at the last scan; older rows lack any later column */
};

void column_history_code(struct codec *codec, struct column_history *history);
struct column_history column_history_copy(const struct column_history *history);
void column_history_free(struct column_history *history);

/* Adds the names of a layout that has ids. An empty history starts with it. */
void column_history_extend(struct column_history *history, const struct layout *layout,
                           uint32_t columns_ever);
/* 0 if no column has had that name. */
uint32_t column_history_number(const struct column_history *history, const char *name);
/* Whether some rows have other columns than this layout, which is the newest. */
bool column_history_matters(const struct column_history *history, const struct layout *layout);
