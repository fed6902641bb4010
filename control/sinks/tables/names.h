/* What readers find a feed's tables by. */
#pragma once

#include "control/iceberg/catalog.h"

/* In each snapshot's summary, and among its table's properties. */
#define FEED_PROPERTY "tidemark.feed"
#define RESOLVED_PROPERTY "tidemark.resolved"
/* Likewise, but only in the snapshots that change it; see table_schema_describe. */
#define COLUMNS_PROPERTY "tidemark.columns"

/* Free both parts. A default schema of NULL is public. */
struct iceberg_name table_name_of_topic(const char *topic, const char *default_schema);
