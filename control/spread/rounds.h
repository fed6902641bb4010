/* When a leader calls each of its parts, and with what. */
#pragma once

#include "control/spread/crew.h"
#include "control/spread/orders.h"

struct round {
    const struct job_record *record;
    const struct lineup *lineup;
    enum course course;
    bool may_order; /* the record is stored */
    int64_t offered;
    bool is_resting;
    bool is_urgent;  /* the leader waits for their next answers */
    int64_t pace_ns; /* of their commits, or of RESOLVED files */
};

/* Makes the calls that are due, and returns how soon the next may be. */
int64_t round_call_parts(const struct round *self, struct crew *crew, int64_t now_ns);
