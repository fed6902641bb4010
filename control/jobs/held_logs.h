/* How much log a feed's slots hold. A running feed's relays say so unasked. Once it has stopped the log goes
 * on growing, so they are asked now and then, over a link that is kept for that. */
#pragma once

#include "control/jobs/slots.h"
#include "control/status/status.h"

struct held_log held_logs_total(const struct slots *slots);
/* Takes the figures that its relays have given since the last call. */
void held_logs_note(struct slots *slots, struct feed *feed, int64_t wall);
/* In each turn, before slots_poll. Returns the work done. */
unsigned held_logs_poll(struct slots *slots, const struct release_context *context, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t held_logs_prepare_sleep(const struct slots *slots, struct wait_set *set);
