/* Finds out when a table's trouble is over, by reading the table through. Trying its scan instead would
 * publish a truncate and part of the table each time, and hold RESOLVED.
 *
 * A round has a thread and a connection of its own. Rounds grow further apart, and take a small part of the
 * time however large the tables are. */
#pragma once

#include "drivers/source/postgres/catalog/selection.h"

/* All zeros is ready. */
struct checkup {
    struct round *round; /* that is under way, or NULL */
    int64_t pause_ns;
    int64_t due_ns;
};

/* Whether a round should begin, or has ended. */
bool checkup_wants_turn(const struct checkup *self, const struct stored_catalog *stored, int64_t now_ns);
/* Whether a trouble may be over, for all that this session knows. */
bool checkup_is_owed(const struct stored_catalog *stored);
/* Forgets the troubles that a round has found to be over. Returns whether there were any. */
bool checkup_collect(struct checkup *self, struct stored_catalog *stored);
/* Begins a round if one is due. */
void checkup_begin(struct checkup *self, const struct database *database, const struct source_start *start,
                   const struct stored_catalog *stored, const struct live_catalog *live);
void checkup_free(struct checkup *self);
