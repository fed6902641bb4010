/* Accepts relays' control links on the control core, without blocking, and supplies them to feeds. */
#pragma once

#include "control/api/verbs.h"
#include "control/relays/holders.h"
#include "control/relays/link_supply.h"

struct listener_settings {
    struct endpoint local;
    const char *advertised; /* HOST:PORT, for credentials */
    struct endpoint data;   /* the port, as relays are told of it */
    uint16_t datagram_max;
};

/* The other nodes of a cluster call on the same port, with a key of their own. */
struct peer_door {
    struct tls_key key;
    void (*admit)(void *context, struct channel *channel); /* takes it over; NULL outside a cluster */
    void *context;
};

struct relay_listener {
    struct link_supply supply;
    struct listener_settings settings;
    struct key_store keys; /* its owner loads them before the first turn */
    struct holders holders;
    struct peer_door door; /* its owner sets it */
    char *nodes;           /* as node_list_send takes them; NULL outside a cluster */
    int socket;
    int events;                      /* an epoll set: the socket, the callers and the spare links */
    VECTOR(struct caller *) callers; /* that have not claimed a source yet; oldest first */
    bool is_deaf;                    /* for want of descriptors, until the next housekeeping */
    int64_t next_housekeeping_ns;
    struct refusals refusals;
    int64_t quiet_until_ns[REFUSALS];
};

struct relay_listener *relay_listener_open(struct listener_settings settings, struct error *error);
/* After the feeds have let go of their links. */
void relay_listener_close(struct relay_listener *self);

/* Tells every relay, now and when it connects. */
void relay_listener_set_nodes(struct relay_listener *self, const char *nodes);

/* One turn. Returns the work done. */
unsigned relay_listener_poll(struct relay_listener *self, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t relay_listener_prepare_sleep(const struct relay_listener *self, int64_t now_ns, struct wait_set *set);

/* In verbs.c: key.create, key.list and key.revoke, and what `status` shows. */
struct verb_table relay_listener_verbs(struct relay_listener *self);
struct relays_status relay_listener_describe(struct link_supply *supply);
