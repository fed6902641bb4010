/* A keeper's work for a sink that takes messages, and whose feed has its head in etcd. No row goes there, so
 * the image trails the sink: it is of a commit whose rows have all been sent.
 *
 * A later writer reads the rest from the log again, and must give it the same timestamps. So before rows are
 * sent, the image is told how far they reach, as if some core had committed that much. A tick, which a replay
 * cannot repeat, is saved before its source goes on; see options_send_ahead.
 *
 * Invariants:
 *   1. The sink has every row of the image's commit.
 *   2. No row is sent beyond the reach that the head has had, if there is a head.
 *   3. A resolved time is sent, and a log released, only for a commit that the head has had. */
#pragma once

#include "control/handover/keeper.h"

/* When rounds are due, on the steady clock. All zeros is: whenever there are files. */
struct round_pace {
    int64_t commit_ns;  /* for a new commit */
    int64_t awaited_ns; /* for one that a source waits for */
    int64_t idle_ns;    /* without any; 0 for never */
};

struct trail {
    struct store_guard guard; /* for the sink's fence */
    struct keeper *keeper;
    uint64_t followed; /* the newest commit whose rows are sent */
    struct image next; /* of that commit, until it is saved */
    int64_t next_resolved;
    struct kept_progress next_progress;

    int64_t resolved;              /* that may be sent */
    struct kept_progress progress; /* that may be told */

    int64_t paid_ns; /* until then, the writes so far are all that the pace allows */
    int64_t written_ns;
};

/* Borrows the keeper. */
void trail_init(struct trail *self, struct keeper *keeper);
void trail_free(struct trail *self);

/* Saves the newest commit that was followed, with the record's topics, and the reach of this round's commit.
 * It writes nothing if the head has all that. */
bool trail_save(struct trail *self, const struct delivery_record *record, struct error *error);
/* This round's rows are sent, and the record says so. */
bool trail_follow(struct trail *self, struct delivery_record *record, struct error *error);
/* Tells the feed of what is saved. */
void trail_tell(const struct trail *self);

/* A write can be spared that no row and no source waits for. */
bool trail_can_spare_write(const struct trail *self);
struct round_pace trail_pace(const struct trail *self);
