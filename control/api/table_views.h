/* The tables of a feed, as the control socket and the monitor give them. */
#pragma once

#include <jansson.h>

#include "control/status/status.h"
#include "control/status/table_list.h"

/* In a list of feeds, and for one feed or the monitor. */
#define TABLES_LISTED_BRIEFLY 20
#define TABLES_LISTED_MAX 1000

/* The fields to add to a feed's view. Of too many tables it lists those that are stopped, then the stalest.
 */
json_t *view_iceberg_tables(const struct feed_status *feed, size_t limit);
/* Likewise, up to when each is complete. Those that a scan holds back come first. */
json_t *view_table_times(const struct feed_status *feed, size_t limit);
/* One page of all its tables. */
json_t *view_table_list(const struct table_list *list, const struct table_query *query);
