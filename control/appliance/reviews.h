/* `part.review`: an inquiry that a part makes for its leader, since only the part's node has the relays of
 * its sources. */
#pragma once

#include "control/appliance/inquiry.h"
#include "control/appliance/registry.h"

struct review_call {
    json_t *request;
    struct inquiry inquiry;
};

struct reviews {
    struct registry *registry;
    VECTOR(struct review_call) open;
};

/* Its context is a struct reviews. */
extern const struct verb review_verbs[];

void reviews_free(struct reviews *self);
/* Returns the work done. */
unsigned reviews_poll(struct reviews *self, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t reviews_prepare_sleep(const struct reviews *self, struct wait_set *set);
