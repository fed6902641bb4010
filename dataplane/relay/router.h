/* Turns a source's events into records: stamps each change, picks its core, skips what a replay repeats,
 * and puts barriers where order has to hold across cores. */
#pragma once

#include "dataplane/relay/load_meter.h"
#include "dataplane/relay/outbox.h"
#include "frontier/schema/row.h"

struct routed_table {
    uint64_t serial;      /* of the layout that these cores know */
    uint64_t bound_cores; /* a bit for each */
    uint32_t routes_seen; /* the next two are as of this version of the routes */
    bool spread;          /* its ranges have several owners */
    uint8_t first_owner;
};

struct router {
    struct outbox outbox;
    const struct source_start *start;
    const struct frontier *committed;
    struct timestamp replay_end; /* no row above this is skipped */
    struct placement routes;
    uint32_t routes_version;
    VECTOR(struct routed_table) tables;
    struct load_meter meter;
    uint64_t rows; /* changes and scanned rows, for whoever resets it */

    struct log_mark log;      /* after the last whole transaction */
    struct timestamp through; /* every change up to here has been put into the outbox, or skipped */
    bool mark_owed;
    bool in_transaction;
    int64_t wall; /* of the open transaction */
    uint64_t changes;
    struct witness witness;     /* of the open or the last transaction */
    uint64_t unwitnessed_cores; /* a bit for each that has not been sent it */
    bool scanning;
    bool follows_gap;     /* until the scan that heals it ends */
    bool ticking;         /* the barrier that is awaited takes a wall */
    struct log_mark tick; /* its clock comes with the answer */
    bool finished;        /* no more events are wanted */

    uint64_t chunk_cores;
    uint8_t lane_cores[SCAN_LANES_MAX];
    unsigned open_chunks[CORES_MAX];
    unsigned last_chunk_core;

    struct value old_values[COLUMNS_MAX];
    struct value new_values[COLUMNS_MAX];
    struct error error;
};

/* Takes the routes out of `start`, and borrows the rest of it. NULL if the routes name an unknown core. */
struct router *router_create(struct link *link, struct message *start, size_t datagram_max);
void router_destroy(struct router *self);

/* Only while the outbox is clear. On failure see the router's error. */
bool router_take(struct router *self, enum source_event_kind kind, const struct source_event *event);
void router_put_mark(struct router *self);
void router_put_barrier(struct router *self, enum barrier_reason reason);
/* Raises the source's clock to `wall` at a barrier. False if that has to wait. */
bool router_raise(struct router *self, int64_t wall);

/* Takes the routes out of the assignment. False if no barrier awaits one. */
bool router_pass_barrier(struct router *self, struct assignment *assignment);
