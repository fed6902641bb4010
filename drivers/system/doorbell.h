/* Lets a polling thread sleep without missing work. Ringing costs a system call only while it sleeps.
 * The sleeper arms the bell, looks for work once more, and then waits or disarms. */
#pragma once

#include <poll.h>

#include "frontier/base/error.h"

struct doorbell *doorbell_create(struct error *error);
void doorbell_destroy(struct doorbell *bell);

/* From any thread, after the work is visible. NULL is a bell that nobody hears. */
void doorbell_ring(struct doorbell *bell);
void doorbell_arm(struct doorbell *bell);
void doorbell_disarm(struct doorbell *bell);

struct wait_set {
    struct pollfd *items;
    size_t count;
};

/* A negative descriptor is passed over. */
void wait_set_add(struct wait_set *set, int descriptor, short events);

/* Sleeps until the bell rings, one of `others` is ready, or the time is over. Disarms, and empties the set.
 */
void doorbell_wait(struct doorbell *bell, struct wait_set *others, int64_t timeout_ns);
