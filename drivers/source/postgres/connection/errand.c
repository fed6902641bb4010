#include "drivers/source/postgres/connection/errand.h"

#include "drivers/system/clock.h"

static bool keep_waiting(struct source_host *host)
{
    struct errand *self = (struct errand *)host;
    return !self->is_stopping && clock_steady_ns() < self->give_up_ns;
}

bool errand_start(struct errand *self, void *(*run)(void *errand))
{
    self->host.keep_waiting = keep_waiting;
    INVARIANT(sem_init(&self->stop, 0, 0) == 0);
    return pthread_create(&self->thread, NULL, run, self) == 0;
}

void errand_allow(struct errand *self, int64_t patience_ns)
{
    self->give_up_ns = clock_steady_ns() + patience_ns;
}

bool errand_sleep(struct errand *self, int64_t duration_ns)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t due_ns = now.tv_sec * SECOND + now.tv_nsec + duration_ns;
    if (!self->is_stopping)
        sem_clockwait(&self->stop, CLOCK_MONOTONIC, &(struct timespec){due_ns / SECOND, due_ns % SECOND});
    return !self->is_stopping;
}

void errand_stop(struct errand *self)
{
    self->is_stopping = true;
    sem_post(&self->stop);
    pthread_join(self->thread, NULL);
    sem_destroy(&self->stop);
}
