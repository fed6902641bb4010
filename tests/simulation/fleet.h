/* The relays. Remote ones are processes that claim their source, two at a time after a takeover, and the real
 * holders choose between them. Embedded ones come and go with the appliance. */
#pragma once

#include "control/appliance/appliance.h"
#include "control/relays/holders.h"
#include "dataplane/relay/relay.h"
#include "tests/simulation/connection.h"
#include "tests/simulation/fake_source.h"
#include "tests/simulation/network.h"
#include "tests/simulation/thread.h"

struct relay_process {
    uint64_t instance; /* 0 while it does not run */
    int64_t started_ns;
    int64_t claim_ns;         /* while it has no spare; if it does not run, it starts then */
    struct connection *spare; /* accepted, and not yet taken */
    int64_t judged_offset_ns; /* of the appliance's clock, when it won its source */
    bool has_lost;            /* to a relay that the appliance still knows */
};

/* What serves one link. */
struct simulated_relay {
    struct source_access access;
    struct fleet *fleet;
    struct relay_process *process;
    struct thread thread;
    struct relay *relay; /* NULL while it is not running */
    struct link *link;
    struct connection *connection;
    uint64_t feed_id; /* these two are the gate's */
    uint64_t epoch;
};

struct fleet {
    struct link_supply supply;
    const struct scenario *scenario;
    struct network *network;
    struct database *databases;
    struct checker *checker;
    /* A cluster's gate, which is given the simulated relay. May be NULL. */
    bool (*admit)(void *relay, uint64_t feed_id, uint64_t epoch);
    void *owner;

    struct relay_process processes[RELAYS_MAX]; /* two for each shard */
    struct simulated_relay relays[RELAYS_MAX];  /* likewise */
    struct simulated_relay *newest[SHARDS_MAX];
    VECTOR(struct connection *) connections;
    struct holders holders; /* the appliance's */
    int64_t next_housekeeping_ns;
};

void fleet_init(struct fleet *self, const struct scenario *scenario, struct network *network,
                struct database *databases, struct checker *checker);
void fleet_free(struct fleet *self);

int64_t fleet_relay_due(const struct fleet *self, unsigned index);
void fleet_turn_relay(struct fleet *self, unsigned index);
int64_t fleet_claim_due(const struct fleet *self, unsigned index);
/* `now_ns` is on the appliance's clock, here and below. */
void fleet_claim(struct fleet *self, unsigned index, int64_t now_ns);
void fleet_keep_house(struct fleet *self, int64_t now_ns);
/* After its feed has let go of its links. */
void fleet_on_appliance_gone(struct fleet *self);

/* It closes its link. */
void simulated_relay_end(struct simulated_relay *relay);
void fleet_kill_relay(struct fleet *self, unsigned shard);
void fleet_start_rival(struct fleet *self, unsigned shard);

static inline struct fake_port *port_of_relay(const struct fleet *self, const struct simulated_relay *relay)
{
    return &self->network->ports[SIMULATED_CORES_MAX + (relay - self->relays)];
}
