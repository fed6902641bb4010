#include "control/spread/clerk.h"

static void *run(void *clerk)
{
    struct clerk *self = clerk;
    self->outcome = self->errand(&self->seat, &self->error);
    self->is_done = true;
    doorbell_ring(self->bell);
    return NULL;
}

void clerk_send(struct clerk *self, errand *task)
{
    INVARIANT(self->errand == NULL);
    self->errand = task;
    self->is_done = false;
    self->has_thread = pthread_create(&self->thread, NULL, run, self) == 0;
    if (self->has_thread)
        return;
    error_set(&self->error, ERROR_TRANSIENT, "cannot start a thread; raise `ulimit -u`");
    self->outcome = SEAT_FAILED;
    self->is_done = true;
}

static void join(struct clerk *self)
{
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
    self->errand = NULL;
}

errand *clerk_take_back(struct clerk *self)
{
    errand *done = self->is_done ? self->errand : NULL;
    if (done != NULL)
        join(self);
    return done;
}

void clerk_free(struct clerk *self)
{
    self->seat.must_stop = true;
    join(self);
    seat_free(&self->seat);
}
