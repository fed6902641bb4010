/* What a source's relay and streams have carried, for the rebalancer and for people. */
#pragma once

#include "dataplane/wire/message.h"

struct traffic {
    uint64_t rows_received;
    uint64_t bytes_received;
    uint64_t retransmits;
    uint64_t retained_bytes;     /* of log that its database keeps for the feed */
    bool is_retained_new;        /* whoever notes that figure clears this */
    struct source_gauges gauges; /* the driver's own, as last reported */
    bool awaits_transactions;    /* for a scan; likewise */
    uint64_t hash_key_mark;      /* likewise; 0 if it hashes no column */
    bool has_new_hash_key;       /* until the feed has compared it with the others' */
    uint64_t rows_per_second;
    struct range_loads loads; /* for each second, by rising key */
};

/* Leaves out loads that are not of `spans`. */
void traffic_take_status(struct traffic *self, const struct relay_status *status, struct span spans);
/* Its session has ended, or reads no further. */
void traffic_go_quiet(struct traffic *self);
void traffic_free(struct traffic *self);
