/* Which core owns each of a source's ranges, and moves between them. New routes wait for a barrier. */
#pragma once

#include "control/cores/cores.h"
#include "control/options/options.h"

struct routing {
    struct cores *cores;
    const struct feed_options *options;
    uint32_t source;
    uint32_t home_core;
    struct placement routes;
    uint64_t chunk_cores;
    uint64_t inputs;        /* a hash of what the strategy's result depends on */
    struct placement moves; /* to lay over the routes at the next barrier */
    int64_t asked_ns;       /* 0 unless a barrier was asked for, to change the routes */
    int64_t taken_ns;       /* the same, once they have changed and until the relay is told */
    uint64_t moves_made;
    int64_t pause_ns; /* from asking for the last move until the source was let go on */
};

void routing_init(struct routing *self, struct cores *cores, const struct feed_options *options,
                  uint32_t source);
void routing_free(struct routing *self);

/* The feed's cores, or all if those are drained. */
uint64_t routing_usable_cores(const struct routing *self);
/* Notes other owners for these spans. Returns whether the routes are now out of date. */
bool routing_plan(struct routing *self, const struct placement *moves, const struct table_summaries *tables);
/* Brings the routes up to date. Only while no core has anything of the source in hand. */
void routing_update(struct routing *self, const struct table_summaries *tables);
/* The relay has been given the routes. */
void routing_note_told(struct routing *self, int64_t now_ns);
