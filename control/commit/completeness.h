/* Up to when each table is complete: its rows up to that wall show it as its sources really had it, and no
 * more of those will come. This is RESOLVED's promise, table by table, so one's scan does not hold another's.
 */
#pragma once

#include "drivers/source/source.h"

struct lagging_table {
    char *topic;
    int64_t wall; /* 0 if none is known */
};

struct completeness {
    int64_t wall;                         /* of every table but these; 0 if none is known */
    VECTOR(struct lagging_table) lagging; /* in order of their topics: those that a scan holds back */
};

/* `tables` has those of each of the checkpoint's sources. */
struct completeness completeness_find(const struct checkpoint *checkpoint,
                                      const struct table_summaries *tables);
int64_t completeness_of(const struct completeness *self, const char *topic);
struct completeness completeness_copy(const struct completeness *self);
void completeness_free(struct completeness *self);
