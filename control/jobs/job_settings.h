/* What the jobs of one process share. */
#pragma once

#include "control/feed/feed.h"
#include "control/jobs/platform.h"
#include "control/relays/link_supply.h"
#include "drivers/etcd/address.h"
#include "drivers/net/cipher/seal.h"

/* What a job knows of its cluster. It does not change, and any thread may read it. */
struct job_cluster {
    uint64_t id;                     /* follows from the secret and the prefix */
    const char *node;                /* this one's name */
    const struct etcd_address *etcd; /* its prefix ends in a slash; NULL in a simulation */
    const struct seal *seal;
};

struct job;
struct switchboard;

struct job_settings {
    const struct platform *platform;
    const char *state_folder;                /* NULL under `run`, whose one job is not stored */
    const struct text_list *default_options; /* NAME=VALUE, for every feed that does not set its own */
    struct cores *cores;
    struct doorbell *bell;             /* wakes the control core; may be NULL */
    struct link_supply *links;         /* NULL under `run`, whose job keeps the links that it starts with */
    struct reader_check *readers;      /* NULL unless this process can reach the sources itself */
    const struct job_cluster *cluster; /* NULL outside one */
    struct job_leader *(*open_leader)(struct job *job); /* NULL where no feed can be spread */
    struct switchboard *switchboard;                    /* by which a leader reaches its parts */
    void (*on_feed_stopped)(void *observer, const struct feed *feed); /* may be NULL */
    void *observer;
};
