/* Which server has the feed's slot, and whether a standby may be read.
 *
 * A feed that began on a primary follows the primary, and waits while it finds only standbys. One that began
 * on a standby follows its slot, whatever role that server has by now. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "drivers/source/postgres/connection/connection.h"

struct server_choice home_choice(const char *url, const struct source_start *start,
                                 const struct stored_catalog *stored);
/* Whether the server that was reached will do for a session. Warns of a standby's settings. */
bool home_check(struct database *database, const struct source_start *start,
                const struct stored_catalog *stored, bool has_own_publication);
/* The same, for dropping what the feed holds. */
bool home_check_for_drop(struct database *database, const struct source_start *start,
                         const struct stored_catalog *stored);
/* For `doctor`, on a standby. */
void home_advise(struct database *standby);
