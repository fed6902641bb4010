/* Keeps one source on offer: a thread holds a spare link open, and starts another for each link that a feed
 * takes. */
#pragma once

#include <pthread.h>

#include "dataplane/relay/relay.h"
#include "tools/relay/dialer.h"

struct keeper {
    const struct dialer *dialer;
    const char *source;
    const char *url;
    const struct source_driver *driver;
    struct relay_privacy privacy;
    int given_up; /* an eventfd, to which it adds one when the appliance has refused the source for good */
    pthread_t thread;
    VECTOR(struct worker *) workers; /* that thread's */
};

bool keeper_start(struct keeper *self, struct error *error);
/* Once the dialer is stopping. False if a call to the database is still stuck at that wall time. */
bool keeper_join(struct keeper *self, int64_t deadline_wall);
