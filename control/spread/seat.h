/* A leader's hold on the head of its feed's sink. Each call blocks, and after any outcome but SEAT_HELD the
 * seat has to be taken again.
 *
 * Invariants:
 *   1. The head is only replaced on the condition that it is the version last seen.
 *   2. A RESOLVED is announced in the head before it is written, and a successor writes it before any later
 *      one. So all that a replaced leader can still write is what its successor has written too.
 *   3. A part's head is sealed only once the lineup says that it is regrouping, which only a new generation
 *      ends. That generation's heads are written before the lineup that names them. */
#pragma once

#include "control/handover/head.h"
#include "control/jobs/job_spec.h"
#include "control/spread/lineup.h"

enum seat_outcome {
    SEAT_FAILED, /* as the error says */
    SEAT_HELD,
    SEAT_LEFT,
    SEAT_WAITS,    /* for the writer that the error names */
    SEAT_OTHERS,   /* that writer has taken the feed */
    SEAT_ORDINARY, /* the feed is not spread, and is not meant to be */
};

struct seat {
    /* Its user sets these, and may change them between calls. */
    struct job_spec spec; /* with no sources, it takes the feed as it finds it, and needs no options */
    struct feed_options options;
    struct head_writer writer;
    bool is_returning;    /* it has lost the feed if that has another writer */
    bool expects_feed;    /* so an empty prefix is not taken for a new one */
    int64_t resolved;     /* to be written next */
    struct lineup lineup; /* as it was last known; and then as the head has it */
    atomic_bool must_stop;

    uint64_t later_term; /* than its own, if the head has one */
    bool has_met_feed;   /* so the sink is not mistyped */
    bool has_seen_beat;  /* of the writer that it waits for */

    struct store *store;
    char *store_uri;
    bool is_store_fit;
    struct head head;
    char *version;
    char *watched; /* another writer's version, unchanged since then: */
    int64_t watched_ns;
};

void seat_free(struct seat *self);

enum seat_outcome seat_take(struct seat *self, struct error *error);
/* Whether the feed has gone to another writer. It changes nothing. */
enum seat_outcome seat_ask(struct seat *self, struct error *error);

/* These are for a seat that is held. */

/* Writes the head with the sources of the specification, which also shows that its leader lives; and then
 * the RESOLVED, if that is new. */
enum seat_outcome seat_keep(struct seat *self, struct error *error);
/* Replaces the parts by as many as the specification asks for. It is safe while they run. */
enum seat_outcome seat_regroup(struct seat *self, struct error *error);
/* Tells the next leader that it need not wait. */
enum seat_outcome seat_leave(struct seat *self, struct error *error);
