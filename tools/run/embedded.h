/* The appliance and its relays in one process: pinned aggregators on DPDK's ring port, a thread for each
 * relay, and socket pairs for control links. The calling thread is the control core. */
#pragma once

#include "control/feed/feed.h"
#include "tools/cli/source_flags.h"

/* Fills in `cores`, whose count is set, and gives each of the feed's sources its relay. Stop it either way.
 */
struct embedded *embedded_start(struct cores *cores, struct mailbox *reports, struct link_watch *links,
                                struct feed *feed, const struct source_flags *sources, struct error *error);
/* After the feed is destroyed, which ends the relays. False if a relay is stuck in a call to its database:
 * then nothing is freed, and the process must exit without running its exit handlers. */
bool embedded_stop(struct embedded *self);
