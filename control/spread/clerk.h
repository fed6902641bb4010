/* Makes a seat's calls, one at a time, apart from the control core. While it is busy, the seat is its own. */
#pragma once

#include <pthread.h>

#include "control/spread/seat.h"
#include "drivers/system/doorbell.h"

typedef enum seat_outcome errand(struct seat *seat, struct error *error);

struct clerk {
    struct seat seat;
    struct doorbell *bell; /* rung when an errand is done */
    errand *errand;        /* NULL unless it is busy */
    pthread_t thread;
    bool has_thread;
    atomic_bool is_done;
    enum seat_outcome outcome;
    struct error error;
};

void clerk_send(struct clerk *self, errand *task);
/* The errand that it has done, whose outcome and error it then has; or NULL. */
errand *clerk_take_back(struct clerk *self);
/* Ends any errand soon, and frees the seat. */
void clerk_free(struct clerk *self);
