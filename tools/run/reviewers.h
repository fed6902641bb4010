/* Under `run` a source's relay has only its one link, so `feed alter` is checked on a thread of its own. */
#pragma once

#include <pthread.h>

#include "control/relays/link_supply.h"
#include "tools/cli/source_flags.h"

struct reviewers {
    struct link_supply supply; /* whose links take only reviews */
    const struct source_flags *sources;
    VECTOR(pthread_t) threads;
};

/* Borrows the sources. */
struct reviewers reviewers_of(const struct source_flags *sources);
/* After their links are destroyed. False if one is stuck in a call to its database. */
bool reviewers_stop(struct reviewers *self);
