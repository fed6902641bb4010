/* A thread that talks to a session's other servers, so that a silent one does not hold up the log. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "drivers/source/source.h"

struct errand {
    struct source_host host; /* of the thread's waits; it takes no notices */
    int64_t give_up_ns;      /* the thread's */
    pthread_t thread;
    sem_t stop;
    atomic_bool is_stopping;
};

/* `run` is given the errand. False if no thread can be made. */
bool errand_start(struct errand *self, void *(*run)(void *errand));
/* For the thread: its waits from now on end after this long. */
void errand_allow(struct errand *self, int64_t patience_ns);
/* For the thread: returns whether it is to go on. */
bool errand_sleep(struct errand *self, int64_t duration_ns);
/* Ends its waits, and joins it. */
void errand_stop(struct errand *self);
