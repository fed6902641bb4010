#include "drivers/system/doorbell.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "frontier/base/timestamp.h"

struct doorbell {
    _Alignas(64) atomic_bool armed;
    int descriptor;
};

struct doorbell *doorbell_create(struct error *error)
{
    int descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (descriptor < 0) {
        error_set(error, ERROR_FATAL, "cannot make an eventfd: %s; raise `ulimit -n`", strerror(errno));
        return NULL;
    }
    struct doorbell *bell = memory_aligned(_Alignof(struct doorbell), sizeof *bell);
    atomic_init(&bell->armed, false);
    bell->descriptor = descriptor;
    return bell;
}

void doorbell_destroy(struct doorbell *bell)
{
    if (bell != NULL)
        close(bell->descriptor);
    free(bell);
}

/* Both sides exchange, so that either the ringer sees the bell armed or the sleeper sees the work. */
void doorbell_ring(struct doorbell *bell)
{
    if (bell != NULL && atomic_exchange(&bell->armed, false))
        eventfd_write(bell->descriptor, 1);
}

void doorbell_arm(struct doorbell *bell)
{
    (void)atomic_exchange(&bell->armed, true);
}

void doorbell_disarm(struct doorbell *bell)
{
    (void)atomic_exchange(&bell->armed, false);
}

void wait_set_add(struct wait_set *set, int descriptor, short events)
{
    if (descriptor >= 0)
        *VECTOR_PUSH(*set) = (struct pollfd){.fd = descriptor, .events = events};
}

void doorbell_wait(struct doorbell *bell, struct wait_set *others, int64_t timeout_ns)
{
    timeout_ns = GREATER(timeout_ns, 0);
    struct timespec timeout = {timeout_ns / SECOND, timeout_ns % SECOND};
    wait_set_add(others, bell->descriptor, POLLIN);
    ppoll(others->items, others->count, &timeout, NULL);
    doorbell_disarm(bell);
    eventfd_t rings = 0;
    if (others->items[others->count - 1].revents != 0)
        eventfd_read(bell->descriptor, &rings);
    others->count = 0;
}
