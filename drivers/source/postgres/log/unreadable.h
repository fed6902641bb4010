/* An error that the server meets while it decodes a change comes again at each try, and names no table. */
#pragma once

#include "drivers/source/postgres/log/relations.h"

/* After a read of the stream has failed: tells an error in decoding from one that passes, and words it.
 * `relations` and `stored` are NULL for a reader that has met no table. */
void explain_read_failure(struct database *database, const struct relations *relations,
                          const struct stored_catalog *stored, const char *complaint);
