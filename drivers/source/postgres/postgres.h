/* PostgreSQL 14 and later as a source: libpq, a logical slot, and pgoutput.
 *
 * Each folder imports only from those before it: connection, slot, catalog, log and scan, session. The
 * inspector, which `verify` uses, needs only the connection and the catalog. */
#pragma once

#include "drivers/source/source.h"

extern const struct source_driver postgres_driver;
