/* One source of a relay, and the threads that serve its feeds, on whichever nodes they run.
 * A node that is frozen keeps its links, and so its place in the database. So when a later writer of the
 * same feed starts a session, the earlier one's link is broken. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "dataplane/relay/relay.h"
#include "tools/relay/dialer.h"

struct offer {
    const char *source;
    const char *url;
    const struct source_driver *driver;
    struct relay_privacy privacy;
    atomic_bool is_refused; /* for good */

    pthread_mutex_t lock; /* guards what follows */
    VECTOR(struct worker *) workers;
};

/* Borrows all four. */
struct offer *offer_create(const char *source, const char *url, const struct source_driver *driver,
                           struct relay_privacy privacy);
/* After offer_join. */
void offer_destroy(struct offer *self);

/* From any thread. Takes over the link, and starts a thread for it. */
bool offer_serve(struct offer *self, const struct spare_link *taken, struct error *error);
/* Frees the threads that have ended. */
void offer_reap(struct offer *self);

/* Once no more can start: the first breaks every link. The second is false if a call to the database is still
 * stuck at that wall time. */
void offer_hang_up(struct offer *self);
bool offer_join(struct offer *self, int64_t deadline_wall);

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument, struct error *error);
bool thread_join(pthread_t thread, int64_t deadline_wall);
