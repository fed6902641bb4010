/* etcd as one machine: keys with revisions, conditional transactions, leases, and a history for watches. */
#pragma once

#include "control/cluster/member/etcd_port.h"
#include "tests/simulation/world.h"

struct fake_lease {
    int64_t id;
    int64_t length_ns;
    int64_t expires_ns;
};

/* What a snapshot has. */
struct etcd_contents {
    int64_t revision;
    struct etcd_pairs pairs;
    VECTOR(struct fake_lease) leases;
};

struct late_errand {
    struct etcd_errand *errand;
    const char *sender;
    int64_t due_ns;
};

struct fake_etcd {
    int64_t second_ns; /* how long one lasts on its clock */
    /* After each revision. The sender is a node's name, or NULL if a lease has ended. */
    void (*on_changes)(void *context, const struct etcd_pairs *changes, const char *sender);
    void *context;

    struct etcd_contents contents;
    struct etcd_contents snapshot;
    struct etcd_pairs history; /* since it was last restored */
    VECTOR(struct late_errand) late;
    unsigned restores;
    int64_t last_lease;
    int64_t written_ns;
    int64_t no_quorum_until_ns;
};

struct etcd_outcome {
    enum news_kind kind; /* NEWS_UNKNOWN for an error */
    int64_t lease;
    int64_t revision; /* that it made, or 0 */
};

void fake_etcd_free(struct fake_etcd *self);
struct etcd_outcome fake_etcd_run(struct fake_etcd *self, const struct etcd_errand *errand,
                                  const char *sender);
/* Takes over an errand whose sender has given up, and runs it later. */
void fake_etcd_run_late(struct fake_etcd *self, struct etcd_errand *errand, const char *sender);
/* Both are to be freed. */
struct etcd_pairs fake_etcd_read(const struct fake_etcd *self);
struct etcd_pairs fake_etcd_changes(const struct fake_etcd *self, int64_t after, int64_t through);

/* When a lease expires or a late errand arrives, which its turn sees to. */
int64_t fake_etcd_due(const struct fake_etcd *self);
void fake_etcd_turn(struct fake_etcd *self);

/* It does nothing until then, and the new leader starts each lease anew. */
void fake_etcd_elect(struct fake_etcd *self, int64_t until_ns);
void fake_etcd_take_snapshot(struct fake_etcd *self);
/* From the last snapshot, or from nothing. */
void fake_etcd_restore(struct fake_etcd *self, bool is_emptied);
