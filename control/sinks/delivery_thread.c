#include "control/sinks/delivery_thread.h"

#include <pthread.h>

#include "drivers/system/clock.h"
#include "drivers/system/lanes.h"

static void *run(void *delivery)
{
    while (!delivery_has_ended(delivery)) {
        delivery_wait(delivery);
        delivery_step(delivery);
    }
    return NULL;
}

static void *start(struct delivery *delivery, struct error *error)
{
    pthread_t *thread = NEW(pthread_t);
    if (pthread_create(thread, NULL, run, delivery) == 0)
        return thread;
    free(thread);
    error_set(error, ERROR_FATAL, "cannot start a thread; raise `ulimit -u`");
    return NULL;
}

static void join(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
    free(thread);
}

const struct delivery_runner delivery_threads = {clock_steady_ns, random_id,      start, join,
                                                 lanes_run,       HEAD_SMALL_SIZE};
