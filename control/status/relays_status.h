/* A snapshot of an appliance's keys, its connected relays and the links that it refused. */
#pragma once

#include "control/status/refusals.h"

#define KEYS_LISTED_MAX 1000

struct claimed_source {
    const char *source;
    const char *key;
    char address[ENDPOINT_TEXT_SIZE];
    bool is_silent; /* a verdict sets it, as only a feed expects a relay to speak */
};

struct key_status {
    const char *name; /* the same pointer as in its claims */
    const struct text_list *sources;
    bool is_revoked;
};

struct relays_status {
    int64_t now_ns;
    VECTOR(struct claimed_source) claims; /* in order of their sources */
    VECTOR(struct key_status) keys;       /* the newest of them, in the order that they were made */
    size_t key_count;
    const struct refusals *refusals; /* NULL under `run`, which has none of this */
};
