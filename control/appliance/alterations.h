/* `feed.alter`, which asks the feed's sources before it changes anything, and so is answered later. */
#pragma once

#include "control/appliance/registry.h"

struct alterations {
    struct registry *registry;
    VECTOR(struct alteration *) queue; /* those of one feed take turns */
};

/* Its context is a struct alterations. */
extern const struct verb alteration_verbs[];

void alterations_free(struct alterations *self);
/* Returns the work done. */
unsigned alterations_poll(struct alterations *self, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t alterations_prepare_sleep(const struct alterations *self, struct wait_set *set);
