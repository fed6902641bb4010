/* One machine of a cluster, whose process is `serve` with the real member, registry and jobs. It has its own
 * disk and clock, and its own links to the relays. */
#pragma once

#include "control/cluster/member/member.h"
#include "tests/simulation/cluster/fake_client.h"
#include "tests/simulation/machine.h"

#define FEED_NAME "feed"

struct host {
    struct machine machine;
    struct filesystem filesystem;
    struct network network;
    struct fleet fleet;
    struct site *site;
    struct job_cluster cluster;
    struct node_profile profile;
    bool brings_feed; /* from its time as an appliance, until it has joined */
    bool has_joined;  /* as its folder says */

    int64_t start_ns; /* of its next process; NEVER while it stays down */
    int64_t frozen_until_ns;
    int64_t no_relays_until_ns;
    bool is_in_request; /* it is frozen in the midst of a turn, and nothing may touch it */
    int64_t drift;      /* of its clock, in thousandths */
    int64_t drifted_ns; /* up to when that is applied */

    /* Of its process. */
    struct fake_client client;
    struct registry registry;
    struct member member;
    int64_t started_ns;
    bool has_met_twin; /* another process has had its name meanwhile */
};

void host_init(struct host *self, struct site *site);
void host_free(struct host *self);
/* With a new, empty disk. Its process is down. */
void host_wipe(struct host *self);
/* Before anything runs in its process: the platform, the clock and the bucket's requests become its own. */
void host_enter(struct host *self);

void host_start(struct host *self);
/* Another process is started after a while. */
void host_kill(struct host *self);
/* As by SIGTERM. */
void host_stop(struct host *self);

int64_t host_control_due(const struct host *self);
void host_turn_control(struct host *self);

/* NULL if it has none. */
static inline struct job *host_job(const struct host *self)
{
    return self->machine.is_up && self->registry.jobs.count > 0 ? self->registry.jobs.items[0] : NULL;
}

static inline bool host_is_awake(const struct host *self)
{
    return self->machine.is_up && !self->is_in_request && world.now_ns >= self->frozen_until_ns;
}

/* The id under which it writes the head, or 0. */
static inline uint64_t host_writer(const struct host *self)
{
    const struct job *job = host_job(self);
    const struct keeper *keeper = job != NULL ? job->spool.keeping.keeper : NULL;
    return keeper != NULL ? keeper->tenure.head.writer.id : 0;
}
