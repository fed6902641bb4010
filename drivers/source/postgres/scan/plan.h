/* Divides tables into chunks of pages whose JSON is about as large as a file. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"

/* Gives chunks to the scans that have none yet. The connection is in the scan's snapshot, and is used only if
 * rows are owed. */
void scan_plan(struct database *database, PGconn *connection, struct stored_catalog *stored,
               uint64_t chunk_bytes);
