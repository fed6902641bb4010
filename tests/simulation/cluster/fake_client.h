/* A process's thread for etcd, which tells its member what etcd_thread.c would.
 *
 *   AWAY ──► WATCHING ──► SENDING ──► AWAITING ──► WATCHING     a snapshot; an errand; its answer
 *     ▲──────────┴───────────────────────┘                      etcd is restored, or the errand times out */
#pragma once

#include "tests/simulation/cluster/fake_etcd.h"
#include "tests/simulation/fake_disk.h"

enum client_state {
    CLIENT_AWAY,
    CLIENT_WATCHING,
    CLIENT_SENDING,
    CLIENT_AWAITING,
};

struct fake_client {
    struct etcd_port port;
    struct fake_etcd *etcd;
    const char *node;
    const struct storage *sender;
    int64_t patience_ns;
    int64_t latency_ns;
    int64_t cut_until_ns;

    enum client_state state;
    int64_t due_ns;       /* of the state's end */
    int64_t watch_due_ns; /* NEVER unless changes are on their way */
    struct etcd_errand *errand;
    struct etcd_outcome outcome;
    unsigned restores; /* of etcd, when it connected */
    int64_t revision;  /* up to which the changes have been told */
    struct mailbox news;
};

void fake_client_init(struct fake_client *self, struct fake_etcd *etcd, const char *node,
                      const struct storage *sender, int64_t lease_ns);
/* An errand that is on its way may still arrive. */
void fake_client_free(struct fake_client *self);
/* After etcd has changed. */
void fake_client_note_changes(struct fake_client *self);
int64_t fake_client_due(const struct fake_client *self);
void fake_client_turn(struct fake_client *self);
