/* What lets the feed's slot outlive its server. From 17 on, standbys copy a failover slot, and the primary
 * sends its reader nothing that the standbys in synchronized_standby_slots lack. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

static inline bool has_failover_slots(const struct database *database)
{
    return PQserverVersion(database->catalog) >= 170000;
}

/* For a slot that an earlier release or server made. It must be free. */
bool failover_enable(struct database *database);
/* Warns if the primary holds the log back for a standby that is gone, unless it did the last time too. */
void failover_warn_of_wait(struct database *database, bool *has_warned);
/* Says in notices whether a new feed would survive a failover, and what to set. */
void failover_advise(struct database *database, const struct source_start *start);
