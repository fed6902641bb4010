#include "dataplane/wire/link_watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "frontier/base/timestamp.h"

#define EVENTS_PER_CALL 128
#define LINKS_PER_MILLISECOND 40 /* of the pause between two looks */

struct link_watch {
    int events;
    size_t links;
    int64_t next_look_ns;
};

struct link_watch *link_watch_create(struct error *error)
{
    int events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0) {
        error_set(error, ERROR_FATAL, "cannot make an epoll set: %s; raise `ulimit -n`", strerror(errno));
        return NULL;
    }
    struct link_watch *self = NEW(struct link_watch);
    *self = (struct link_watch){.events = events};
    return self;
}

void link_watch_destroy(struct link_watch *self)
{
    if (self == NULL)
        return;
    INVARIANT(self->links == 0);
    close(self->events);
    free(self);
}

bool link_watch_add(struct link_watch *self, int descriptor, bool *is_quiet)
{
    /* By edges, since a link that nobody reads for now must not keep the core awake. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = is_quiet};
    if (epoll_ctl(self->events, EPOLL_CTL_ADD, descriptor, &event) != 0)
        return false;
    self->links++;
    return true;
}

/* Closing would not do while a child that is being started has a copy of the descriptor. */
void link_watch_remove(struct link_watch *self, int descriptor)
{
    epoll_ctl(self->events, EPOLL_CTL_DEL, descriptor, NULL);
    self->links--;
}

void link_watch_look(struct link_watch *self, int64_t now_ns, bool is_urgent)
{
    if (now_ns < self->next_look_ns)
        return;
    struct epoll_event events[EVENTS_PER_CALL];
    for (int count = EVENTS_PER_CALL; count == EVENTS_PER_CALL;) {
        count = epoll_wait(self->events, events, EVENTS_PER_CALL, 0);
        for (int index = 0; index < count; index++)
            *(bool *)events[index].data.ptr = false;
        if (count > 0 && !is_urgent)
            self->next_look_ns = now_ns + (int64_t)(self->links / LINKS_PER_MILLISECOND) * MILLISECOND;
    }
}

int64_t link_watch_prepare_sleep(const struct link_watch *self, int64_t now_ns, struct wait_set *set)
{
    if (now_ns < self->next_look_ns)
        return self->next_look_ns - now_ns;
    wait_set_add(set, self->events, POLLIN);
    return NEVER;
}
