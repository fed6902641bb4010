/* What a seed decides before its run starts, and each time that the feed is altered. */
#pragma once

#include "control/options/options.h"
#include "tests/simulation/world.h"

#define SIMULATED_CORES_MAX 4
#define NODES_MOST 3
#define SHARDS_MAX 3
#define RELAYS_MAX (2 * SHARDS_MAX) /* each may have a predecessor that still runs */
#define SINK_ROOT "/sink"
/* A table's last column is this and the number of its schema. */
#define TAG_COLUMN "tag_of_schema_"

struct scenario {
    unsigned nodes; /* 0 outside a cluster */
    unsigned shards;
    unsigned first_shards; /* the others are added when the feed is altered */
    unsigned tables;
    unsigned keyless_tables; /* a bit for each */
    bool remote;             /* relays are processes of their own, and packets are encrypted */
    bool delivers;           /* SINK_ROOT is a spool, and the sink a bucket */
    bool is_kept;            /* in that bucket, so that SINK_ROOT is only a cache */
    bool keeps_no_position;  /* its databases are like etcd in that */
    enum initial_scan initial_scan;
    enum partition_format partition_format;

    size_t datagram_max;
    size_t window_least;
    size_t value_length_most;
    unsigned changes_most; /* in a transaction */
    size_t small_size;     /* of the bucket's head */
    unsigned lateness;     /* a late request or a zombie comes before one request in so many */
    int64_t transaction_gap_ns;
    int64_t clock_spread_ns;
    int64_t network_latency_ns;
    int64_t link_latency_ns;
    int64_t disk_latency_ns;
    int64_t turn_ns;
    int64_t lease_ns;
    int64_t fault_gap_ns;
    int64_t calm_from_ns; /* faults and writes end here */
};

/* Also sets the world's rates of faults. */
void scenario_draw(struct scenario *self);
/* Likewise, for a cluster. Its runs last for several leases, so they have smaller rows and fewer commits. */
void scenario_draw_cluster(struct scenario *self);
#define add_option(options, ...) (*VECTOR_PUSH(*(options)) = text_format(__VA_ARGS__))
/* As NAME=VALUE. */
struct text_list scenario_draw_options(const struct scenario *self);
uint32_t scenario_draw_window(const struct scenario *self);
