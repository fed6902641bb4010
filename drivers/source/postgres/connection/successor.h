/* Notices that a silent primary has been replaced. TCP takes a minute to give up on one that is cut off, and
 * never gives up on one that is frozen. So once the session has had no answer for a while, a thread dials the
 * URL afresh, and looks at where that leads. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

struct successor_watch;

/* NULL for a standby, or if it cannot watch. */
struct successor_watch *successor_watch_start(struct database *primary);
/* Fails the database once another server is its cluster's primary. Both take NULL. */
void successor_watch_tend(struct successor_watch *self, struct database *primary);
void successor_watch_stop(struct successor_watch *self);
