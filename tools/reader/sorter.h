/* An external merge sort: records beyond a budget of memory go to a temporary file in sorted runs.
 * Add them all, then take them in order. A failure shows in `error`, and ends the records early. */
#pragma once

#include "tools/cli/command.h"
#include "tools/reader/scratch.h"

#define SORTER_RECORD_MAX (32 * KIB)
#define SORTER_BUDGET_MIN (256 * KIB)

typedef int record_order(const void *a, const void *b);

struct sorter *sorter_new(record_order *order, size_t budget, struct error *error);
void sorter_free(struct sorter *self);
/* Returns zeroed room for a record, aligned to 8 bytes, to be filled before the next call. */
__attribute__((returns_nonnull)) void *sorter_add(struct sorter *self, size_t size);
/* NULL after the last. A record is valid until the next call. */
const void *sorter_next(struct sorter *self);

#define MEMORY_DEFAULT "64MiB"
#define MEMORY_FLAG                                                                          \
    {                                                                                        \
        "memory", "SIZE", false,                                                             \
            "sort in this much memory, and beyond it in TMPDIR (default " MEMORY_DEFAULT ")" \
    }
/* It gives enough for two sorters. */
bool memory_flag_parse(const struct arguments *arguments, uint64_t *memory, struct error *error);
