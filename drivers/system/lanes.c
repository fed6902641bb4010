#include "drivers/system/lanes.h"

#include <pthread.h>
#include <stdatomic.h>

#include "frontier/base/memory.h"

struct lanes {
    size_t count;
    void (*work)(void *context, size_t number);
    void *context;
    atomic_size_t next;
};

static void *run_lane(void *shared)
{
    struct lanes *self = shared;
    for (size_t number; (number = self->next++) < self->count;)
        self->work(self->context, number);
    return NULL;
}

/* Without more threads it only takes longer. */
void lanes_run(size_t count, void (*work)(void *context, size_t number), void *context)
{
    struct lanes self = {.count = count, .work = work, .context = context};
    pthread_t threads[LANES];
    size_t started = 0;
    while (started + 1 < LESSER(count, LANES) &&
           pthread_create(&threads[started], NULL, run_lane, &self) == 0)
        started++;
    run_lane(&self);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}
