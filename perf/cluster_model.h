/* A model of a large cluster: the real roster and placer, with nodes that obey at once, in virtual time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cluster_shape {
    unsigned nodes;
    unsigned feeds;
    unsigned sources; /* of each feed */
    unsigned parts;   /* so many feeds in a row are the parts of one; 1 for none */
    bool is_skewed;   /* the busiest feed has 16 times the load of the quietest */
};

/* From a change until the placer has been quiet for two minutes. */
struct settling {
    unsigned moves;
    double seconds;         /* until the last move */
    double peak_over_mean;  /* of the loads of the nodes that take feeds */
    unsigned stranded;      /* feeds on nodes that take none */
    unsigned most_siblings; /* parts of one feed on one node */
    double round_ms;        /* the placer's mean CPU time */
};

/* Every feed starts on the first node. */
struct cluster_model *cluster_model_create(struct cluster_shape shape);
void cluster_model_destroy(struct cluster_model *self);
void cluster_model_kill(struct cluster_model *self, unsigned node);
void cluster_model_drain(struct cluster_model *self, unsigned node);
struct settling cluster_model_settle(struct cluster_model *self);
/* Of the feeds' records, their owners and the nodes' reports, as they were first written. */
uint64_t cluster_model_etcd_bytes(const struct cluster_model *self);
