/* Runs one source for the control core at the other end of a link: reads it, and sends its changes to the
 * cores through a port. One thread owns a relay. A driver may make a turn wait for its database. */
#pragma once

#include "dataplane/relay/concealer.h"
#include "dataplane/wire/link.h"

/* Borrows all four. */
struct relay *relay_create(const struct source_driver *driver, const char *url, struct link *link,
                           struct port_queue *queue);
void relay_destroy(struct relay *self);
/* Before its first turn. It borrows what that points to. */
void relay_set_privacy(struct relay *self, struct relay_privacy privacy);

/* Sees each session that has an epoch before its source is opened. It may wait, or refuse the session. */
struct relay_gate {
    bool (*admit)(void *context, uint64_t feed_id, uint64_t epoch);
    void *context;
};

/* Before its first turn. */
void relay_set_gate(struct relay *self, struct relay_gate gate);

/* One turn. Returns the work done, so that the caller can back off. */
unsigned relay_poll(struct relay *self, int64_t now_ns);
/* After a turn without work: adds what to sleep on, and returns the longest sleep. */
int64_t relay_prepare_sleep(struct relay *self, int64_t now_ns, struct wait_set *set);

/* Turns and sleeps until the link breaks. The port must ring `bell`, or have a descriptor. */
void relay_run(struct relay *self, struct doorbell *bell);
