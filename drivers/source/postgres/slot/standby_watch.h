/* Which of a URL's other hosts have the feed's slot. Only a standby itself knows, and one that is silent must
 * not hold up the log, so a thread asks them. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

struct standby_watch;

/* NULL if the URL has one host. The URL and `start` outlive it. */
struct standby_watch *standby_watch_start(const struct database *primary, const struct source_start *start,
                                          uint64_t system_identifier);
/* Sets the gauges, and gives a notice when they have changed. Both take NULL. */
void standby_watch_report(struct standby_watch *self, const struct database *primary,
                          struct source_gauges *gauges);
void standby_watch_stop(struct standby_watch *self);
