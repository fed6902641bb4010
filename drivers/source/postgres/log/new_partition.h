/* A partition that is truncated by the transaction that made it keeps its storage, and its TRUNCATE is not in
 * the log. The rows that were written before stay in the feed, and the catalog does not show that they are
 * gone.
 *
 * Two signs together rule that out. If nothing was written after the TRUNCATE, the partition has no row of
 * that transaction. If something was, the log describes the partition once more, since its indexes were built
 * again. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

enum partition_age {
    PARTITION_OLDER, /* than the transaction, or gone */
    PARTITION_NEW,   /* and it has a row of that transaction */
    PARTITION_DOUBTFUL,
};

/* Of a partition to which the log shows the transaction `xid` writing. */
enum partition_age partition_age_in(struct database *database, uint32_t oid, uint32_t xid);
