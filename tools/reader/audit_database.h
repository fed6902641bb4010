/* The database's side of a comparison. */
#pragma once

#include "drivers/source/inspector.h"
#include "tools/reader/audit.h"

/* Marks the source's tables that are to be compared, and adds their rows in the database to the states.
 * `catalog` is the source's stored one, or NULL if the sink has no state. */
bool audit_add_database(struct audit *self, struct source_inspector *inspector, const char *source,
                        const struct catalog *catalog);
