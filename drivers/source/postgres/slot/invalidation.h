/* Why the server gave a slot up. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

/* Sets the gap's error, with the server's reason and what prevents it. Returns false. */
bool invalidation_report(struct database *database, const char *slot_name);
