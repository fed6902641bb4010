/* Threads that wait for a server on a session's behalf, and what they share with it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "drivers/source/source.h"

/* All zeros has no threads, and can be stopped. */
struct thread_group {
    struct source_host host; /* of the threads' waits; it takes no notices */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VECTOR(pthread_t) threads;
    bool is_open;
    int news; /* an eventfd, on which the session sleeps */
    atomic_bool has_news;
    atomic_bool is_stopping;
};

bool thread_group_open(struct thread_group *self, struct error *error);
bool thread_group_add(struct thread_group *self, void *(*run)(void *argument), void *argument,
                      struct error *error);
/* Ends their waits, and joins them. */
void thread_group_stop(struct thread_group *self);

void thread_group_lock(struct thread_group *self);
/* Also wakes the threads, since they may wait for what has changed. */
void thread_group_unlock(struct thread_group *self);
/* For a thread that has the lock. Returns whether it is to go on. */
bool thread_group_wait(struct thread_group *self, int64_t duration_ns);

/* For a thread, once the session can see what it has done. */
void thread_group_tell(struct thread_group *self);
/* For the session: whether it was told anything since it last asked. */
bool thread_group_take_news(struct thread_group *self);
void thread_group_prepare_sleep(const struct thread_group *self, struct wait_set *set);
