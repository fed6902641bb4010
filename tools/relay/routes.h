/* The addresses at which a relay offers its sources: those that it was given, and those that a cluster has
 * told it of. Every node has a spare link to each source, so a feed that moves finds its relays there. */
#pragma once

#include "tools/relay/keeper.h"

struct route {
    char *address; /* HOST:PORT */
    bool is_given;
    bool is_wanted;
    struct dialer dialer;
    struct keeper *keepers; /* one for each offer; NULL until it first runs */
    size_t running;         /* of those */
};

/* Only the main thread uses it. */
struct routes {
    struct relay_identity identity;
    struct keeper_news news;
    VECTOR(struct offer *) offers;
    VECTOR(struct route *) list;
    bool has_warned;
};

/* Adds addresses, with commas between. False if one is malformed. */
bool routes_give(struct routes *self, const char *addresses);
/* Starts and ends keepers, by the newest list of nodes. */
bool routes_follow(struct routes *self, struct error *error);
/* False if a call to a database is still stuck at that wall time. */
bool routes_stop(struct routes *self, int64_t deadline_wall);
void routes_free(struct routes *self);
