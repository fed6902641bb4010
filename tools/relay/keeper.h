/* Keeps one source on offer at one address: a thread holds a spare link open, and opens another whenever a
 * feed has taken it. */
#pragma once

#include "tools/relay/offer.h"

/* What keepers have to tell the main thread. */
struct keeper_news {
    int bell;             /* an eventfd; also for an offer that is refused */
    pthread_mutex_t lock; /* guards what follows, and every keeper's `node` */
    char *nodes;          /* the newest list that was not taken yet, or NULL */
};

struct keeper {
    const struct dialer *dialer;
    struct offer *offer;
    struct keeper_news *news;
    /* Two addresses may lead to one node, which takes only one spare link. So a keeper stands back while an
     * earlier one of its source is there. */
    const struct keeper *earlier;
    uint64_t node; /* a hash of the address that its node goes by, once that is known */
    atomic_bool is_connected;
    pthread_t thread;
};

/* It ends once the dialer is stopping, or the offer is refused. */
bool keeper_start(struct keeper *self, struct error *error);
