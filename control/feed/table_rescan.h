/* The tables of one source that are to start again with a truncate and a scan, while its others go on. It is
 * owed until the source's own catalog, in a durable commit, has taken the debt over. */
#pragma once

#include "control/commit/ledger.h"

struct table_rescan {
    struct text_list topics;
    uint64_t commit; /* in which it began; 0 until then */
};

static inline bool table_rescan_is_owed(const struct table_rescan *self)
{
    return self->topics.count > 0 && self->commit == 0;
}

static inline bool table_rescan_has_begun(const struct table_rescan *self, const struct ledger *ledger)
{
    return self->commit != 0 && self->commit <= ledger->durable_commit;
}

/* The source has given a catalog, which `commit` will store. */
void table_rescan_note_catalog(struct table_rescan *self, const struct catalog *catalog, bool ticks,
                               uint64_t commit);
/* The topic of the table that a person means, or NULL. `written` is as in SQL, where the schema is public
 * unless it is given; or else it is the topic itself. */
const char *table_rescan_find(const struct catalog *catalog, const char *written);
/* Why that table is set aside, or NULL if it is not. */
const char *table_rescan_find_obstacle(const struct catalog *catalog, const char *written);
