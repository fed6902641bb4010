/* Reads the prefix at one revision, a page at a time. Keys are cut, in order, into stretches of equal weight,
 * and a stretch has a chunk for each layout. A resumed scan cuts alike, and passes over what is committed. */
#pragma once

#include "drivers/source/etcd/catalog.h"
#include "drivers/source/etcd/pages.h"
#include "drivers/source/etcd/rows.h"

struct etcd_scan {
    struct etcd_pages pages;
    struct etcd_rows *rows;
    struct etcd_scan_plan plan;
    const struct span_set *committed;
    size_t next_pair;
    unsigned truncate_steps; /* that are done */
    uint64_t stretch;
    uint64_t weight;     /* of this stretch so far */
    unsigned open_lanes; /* a bit for each variant */
};

/* Reads the first page: ETCD_OK, ETCD_COMPACTED or ETCD_FAILED. The caller closes it either way. */
enum etcd_answer etcd_scan_open(struct etcd_scan *self, struct etcd_client *client, struct etcd_rows *rows,
                                struct etcd_scan_plan plan, const struct span_set *committed,
                                int64_t revision);
void etcd_scan_close(struct etcd_scan *self);

/* An estimate, from the first page. */
uint64_t etcd_scan_chunks_owed(const struct etcd_scan *self);
/* EVENT_END after the last chunk. */
enum source_event_kind etcd_scan_next(struct etcd_scan *self, struct source_event *event);
