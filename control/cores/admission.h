/* Limits how many sources scan or catch up at once, so that a fleet that returns together does not swamp the
 * cores. A source has its turn from the start of a session, or of a later scan, until that work is committed.
 */
#pragma once

#include "frontier/base/memory.h"

/* One source's. All zeros has no turn, and waits for none. */
struct ticket {
    bool has_turn;
    bool is_waiting;
    int64_t began_ns;
    int64_t last_row_ns;
};

struct admission {
    uint32_t turns_max; /* 0 for any number */
    uint32_t turns;
    VECTOR(struct ticket *) queue;
};

/* Joins the queue, and says whether its turn has come. */
bool admission_take_turn(struct admission *self, struct ticket *ticket, int64_t now_ns);
/* Gives up its turn, or its place in the queue. */
void admission_leave(struct admission *self, struct ticket *ticket);
/* When it loses its turn if nothing happens, or NEVER. */
int64_t ticket_deadline(const struct ticket *ticket, bool is_scanning);
