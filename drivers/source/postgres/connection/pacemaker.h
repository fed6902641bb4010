/* Writes to a standby's primary at an interval, until it is stopped or fails. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

#define HEARTBEAT_SQL "pg_logical_emit_message(true, 'tidemark', '')"

struct pacemaker;

struct pacemaker *pacemaker_start_heartbeats(struct database *standby, int64_t interval_ns);
/* A standby makes a slot only at a record of the running transactions, which an idle primary never writes.
 * A role that may not ask for one writes heartbeats, and the primary then adds one within 15 s. NULL if the
 * database is no standby. */
struct pacemaker *pacemaker_start_snapshots(struct database *database);
/* A standby that has replayed this far has the first heartbeat. 0 until that is written. */
uint64_t pacemaker_first_position(const struct pacemaker *self);
/* NULL while it runs. */
const char *pacemaker_failure(const struct pacemaker *self);
/* Takes NULL. */
void pacemaker_stop(struct pacemaker *self);
