#include "drivers/source/mysql/connection/thread_group.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "drivers/system/clock.h"

static bool goes_on(struct source_host *host)
{
    return !((struct thread_group *)host)->is_stopping;
}

bool thread_group_open(struct thread_group *self, struct error *error)
{
    *self =
        (struct thread_group){.host.keep_waiting = goes_on, .news = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    if (self->news < 0)
        return error_set(error, ERROR_FATAL, "cannot make an eventfd: %s; raise `ulimit -n`",
                         strerror(errno));
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self->is_open = true;
}

bool thread_group_add(struct thread_group *self, void *(*run)(void *argument), void *argument,
                      struct error *error)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    if (failure != 0)
        return error_set(error, ERROR_TRANSIENT, "cannot start a thread: %s", strerror(failure));
    *VECTOR_PUSH(self->threads) = thread;
    return true;
}

void thread_group_stop(struct thread_group *self)
{
    if (!self->is_open)
        return;
    thread_group_lock(self);
    self->is_stopping = true;
    thread_group_unlock(self);
    VECTOR_EACH (thread, self->threads)
        pthread_join(*thread, NULL);
    VECTOR_FREE(self->threads);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    close(self->news);
    self->is_open = false;
}

void thread_group_lock(struct thread_group *self)
{
    pthread_mutex_lock(&self->lock);
}

void thread_group_unlock(struct thread_group *self)
{
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->changed);
}

bool thread_group_wait(struct thread_group *self, int64_t duration_ns)
{
    int64_t until_ns = clock_wall_ns() + LESSER(duration_ns, 60 * SECOND);
    if (!self->is_stopping)
        pthread_cond_timedwait(&self->changed, &self->lock,
                               &(struct timespec){until_ns / SECOND, until_ns % SECOND});
    return !self->is_stopping;
}

/* Under the lock, the descriptor is readable exactly while there is news. */
void thread_group_tell(struct thread_group *self)
{
    pthread_mutex_lock(&self->lock);
    self->has_news = true;
    eventfd_write(self->news, 1);
    pthread_mutex_unlock(&self->lock);
}

bool thread_group_take_news(struct thread_group *self)
{
    if (LIKELY(!atomic_load_explicit(&self->has_news, memory_order_relaxed)))
        return false;
    pthread_mutex_lock(&self->lock);
    self->has_news = false;
    eventfd_read(self->news, &(eventfd_t){0});
    pthread_mutex_unlock(&self->lock);
    return true;
}

void thread_group_prepare_sleep(const struct thread_group *self, struct wait_set *set)
{
    if (self->is_open)
        wait_set_add(set, self->news, POLLIN);
}
