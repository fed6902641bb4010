/* The kinds of row that one core is measured on. A row is a function of its number, and its first column,
 * the key, is that number plus one. */
#pragma once

#include "frontier/schema/layout.h"
#include "frontier/schema/row.h"

#define WORKLOAD_NAMES "orders, wide, escapes or jsonb"

/* NULL for an unknown name. */
struct workload *workload_create(const char *name);
void workload_destroy(struct workload *self);

/* Its topic and table are the caller's to set. */
struct layout *workload_layout(struct workload *self);
/* A tuple, valid until the next call. */
struct slice workload_row(struct workload *self, uint64_t number);
/* Whether a line of JSON has the values of the row that its key names. */
bool workload_check(struct workload *self, struct slice line);
