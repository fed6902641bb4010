/* One look at the whole appliance, from which the metrics, the live page and `top` are all drawn. */
#pragma once

#include "control/monitor/history.h"
#include "control/status/status.h"

/* Of a snapshot with DETAIL_ALL. It gives a new reference, in which
 * nothing changes afterwards, so another thread may have it. */
json_t *overview_of(const struct appliance_status *status, const struct history *history,
                    int64_t started_wall);
/* Turns the view of a feed into what an overview has. */
void overview_add_to_feed(json_t *view, const struct feed_status *feed);
