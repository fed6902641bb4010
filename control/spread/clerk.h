/* Makes a leader's calls to its seat, one at a time, apart from the control core, and keeps track of how they
 * went. While it has an errand, the seat is its own. */
#pragma once

#include <pthread.h>

#include "control/spread/memo.h"
#include "control/spread/seat.h"

typedef enum seat_outcome errand(struct seat *seat, struct error *error);

struct clerk {
    struct memo *memo;
    struct seat seat;
    uint64_t revision; /* of the seat's specification; 0 until it has one */

    errand *errand; /* NULL unless it is busy */
    int64_t sent_ns;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_done;
    enum seat_outcome outcome;
    struct error error;

    bool is_seated;
    bool is_gathered; /* the feed is an ordinary one again */
    bool has_asked;   /* whose the feed is */
    bool is_of_others;
    struct error trouble; /* why it is not seated, while that may pass */
    bool awaits_writer;
    unsigned failures;
    int64_t due_ns;     /* of the next beat, or try */
    int64_t give_up_ns; /* on a sink that has never answered; 0 until it is tried */
};

/* Fills a zeroed one. Borrows the memo. */
void clerk_init(struct clerk *self, struct memo *memo);
/* Ends any errand soon. */
void clerk_free(struct clerk *self);

/* Between errands. The seat gets a specification only once that is stored. */
void clerk_brief(struct clerk *self, int64_t resolved);
void clerk_send(struct clerk *self, errand *task, int64_t now_ns);
/* Returns whether it has done its errand. The memo then has the head's lineup; or an error has stopped the
 * job, or a later term holds it. */
bool clerk_take_back(struct clerk *self, int64_t now_ns);
/* While its job does not run. */
void clerk_forget_trouble(struct clerk *self);
bool clerk_is_cut_off(const struct clerk *self, int64_t now_ns);
