/* How far a feed's files have got from its spool to a bucket or to Kafka. */
#pragma once

#include "frontier/base/error.h"

struct delivery_status {
    uint64_t spooled_bytes; /* committed, and not delivered yet */
    uint64_t spooled_files;
    uint64_t delivered_bytes; /* these three since the feed last started */
    uint64_t delivered_files;
    uint64_t retries;
    int64_t resolved;   /* the wall of the last RESOLVED that was delivered; 0 before the first */
    struct error error; /* what it is retrying after, or what stopped it; none once it gets through again */
};
