/* A control link's byte stream: late, in pieces of any size, and noticed to be broken at each end in its own
 * time. It lives until the run ends, whenever its ends are destroyed. */
#pragma once

#include "drivers/system/channel.h"
#include "tests/simulation/scenario.h"

struct connection_end {
    struct channel channel;
    struct connection *connection;
    struct buffer incoming;
    int64_t readable_ns;
    int64_t broken_ns; /* when this end learns of it */
    bool destroyed;
    bool is_fenced; /* its relay has lost the source, so it must not be used */
};

struct connection {
    struct connection_end control;
    struct connection_end relay;
    uint64_t instance; /* of its relay */
    int64_t latency_ns;
    uint64_t secret;
    bool is_taken; /* by a feed */
    bool cut;      /* what is written now goes nowhere */
};

struct connection *connection_create(const struct scenario *scenario, uint64_t instance);
void connection_destroy(struct connection *self);
void connection_cut(struct connection *self);

/* When there is something to read, or NEVER. */
static inline int64_t connection_end_due(const struct connection_end *end)
{
    return end->destroyed             ? NEVER
           : end->is_fenced           ? 0
           : end->incoming.length > 0 ? end->readable_ns
                                      : end->broken_ns;
}
