/* One run of a cluster: its hosts, the etcd, bucket and databases that they share, and an operator. */
#pragma once

#include "tests/simulation/bucket.h"
#include "tests/simulation/cluster/host.h"
#include "tests/simulation/cluster/rules.h"

/* The last is a spare, on which a node can be started a second time. */
#define HOSTS (NODES_MOST + 1)
#define SITE_EACH_HOST(each, site) \
    for (struct host *each = (site)->hosts; each < (site)->hosts + HOSTS; each++)

enum site_stage {
    SITE_FAULTS,
    SITE_SETTLING,  /* the feed has to run on one node and catch up, and etcd to fall quiet */
    SITE_FINISHING, /* a last run, until now */
    SITE_DONE,
};

/* A change that the operator waits for. */
struct request {
    struct host *host; /* NULL if there is none */
    uint64_t serial;
    int64_t deadline_ns;
};

struct site {
    struct host hosts[HOSTS];
    struct scenario scenario;
    struct database databases[SHARDS_MAX];
    struct checker checker;
    struct bucket bucket;
    struct fake_etcd etcd;
    struct seal seal;
    struct rules rules;
    struct request request;

    enum site_stage stage;
    struct host *entered;
    unsigned editions; /* of the feed's options, so far */
    int64_t next_write_ns;
    int64_t next_fault_ns;
    int64_t next_look_ns; /* of the operator */
    int64_t settled_ns;   /* when the feed first ran on exactly one node after the calm */
};

/* Runs one seed to its end, or ends the program. */
void simulate_cluster(uint64_t seed);
/* Lets all else happen until then. It may be called within a turn of a host that `is_in_request`. */
void site_run_until(struct site *self, int64_t until_ns);
/* The other host that has its node's name, or NULL. */
struct host *site_twin_of(struct site *self, const struct host *host);
/* From a moment to a few leases, but not past the calm. */
int64_t site_some_leases_later(const struct site *self);

/* In gate.c. */
bool gate_admit(void *simulated_relay, uint64_t feed_id, uint64_t epoch);
/* The orders of earlier writers' relays may be stale from now on. */
void gate_on_new_writer(struct site *site);

/* In operator.c. */
/* Before its first start in the cluster: its folder has a feed that an appliance made. */
void operator_leave_feed(struct site *site, struct host *host);
/* Pauses, resumes or alters the feed, if a node will take that. */
bool operator_change(struct site *site);
/* Makes the feed if no node has it, resumes it if it should run, and ends the run once all is well. */
void operator_look(struct site *site);
/* After each turn of a control core. */
void operator_await_answer(struct site *site, struct host *host);
void operator_on_host_gone(struct site *site, const struct host *host);
/* A job's callback. */
void operator_judge_run(void *observer, const struct feed *feed);

/* In faults.c. */
void site_inject_fault(struct site *site);
/* For the object store, before each request. */
void site_interleave(void *context);
void site_end_faults(struct site *site);
