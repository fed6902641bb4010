/* Remedies that suit the server. A managed service allows no ALTER SYSTEM, and may have a role in place of
 * the REPLICATION attribute. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

/* Each is to be freed, and asks the catalog connection. */
char *remedy_for_wal_level(struct database *database);
char *remedy_for_slots(struct database *database, uint64_t slots);
char *remedy_for_replication(struct database *database);
