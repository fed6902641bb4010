/* A server takes any replication client that synchronous_standby_names matches for a synchronous standby. A
 * slot moves only by the message that also releases waiting commits, so the feed cannot opt out. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

/* Fails if the server would take the feed for one. */
bool standby_role_refuse(struct database *database);
/* Warns if this value of synchronous_standby_names has that effect, unless the last one had it too. */
void standby_role_warn(const struct database *database, const char *setting, bool *has_warned);
