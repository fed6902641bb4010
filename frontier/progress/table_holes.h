/* When some of a source's tables were incomplete, because they were being scanned. RESOLVED waits for those,
 * but the other tables are complete as far as their spans are committed. */
#pragma once

#include "frontier/base/codec.h"
#include "frontier/base/timestamp.h"

/* These tables are incomplete strictly between the two walls. */
struct table_hole {
    int64_t start;
    int64_t end;            /* NEVER while it is open */
    struct span_set tables; /* their ids */
};

struct table_holes {
    struct table_hole *items;
    size_t count;
};

/* These tables are the incomplete ones now. Holes open from `start` for those that had none, and close at
 * `end` for the others. */
void table_holes_update(struct table_holes *self, const struct span_set *incomplete, int64_t start,
                        int64_t end);
/* Those that have ended by then. */
void table_holes_forget(struct table_holes *self, int64_t wall);
void table_holes_code(struct codec *codec, struct table_holes *self);
void table_holes_free(struct table_holes *self);
