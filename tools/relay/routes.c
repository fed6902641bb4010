#include "tools/relay/routes.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "drivers/net/port/tcp.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

#define LEAVING_PATIENCE_NS (60 * SECOND) /* only a name server can hold a keeper up */

/* NULL if the address is malformed. */
static struct route *find_or_add(struct routes *self, const char *address)
{
    VECTOR_EACH (route, self->list)
        if (strcmp((*route)->address, address) == 0)
            return *route;
    struct dialer dialer = {.identity = &self->identity, .stopping = -1};
    if ((dialer.host = host_and_port_parse(address, &dialer.port)) == NULL)
        return NULL;
    struct route *route = *VECTOR_PUSH(self->list) = NEW(struct route);
    *route = (struct route){.address = text_copy(address), .dialer = dialer};
    return route;
}

static bool want(struct routes *self, const char *addresses, bool is_given)
{
    char *copy = text_copy(addresses);
    char *rest = NULL;
    char *address = strtok_r(copy, ", ", &rest);
    bool is_sound = address != NULL;
    for (; is_sound && address != NULL; address = strtok_r(NULL, ", ", &rest)) {
        struct route *route = find_or_add(self, address);
        if ((is_sound = route != NULL)) {
            route->is_wanted = true;
            route->is_given |= is_given;
        }
    }
    free(copy);
    return is_sound;
}

bool routes_give(struct routes *self, const char *addresses)
{
    return want(self, addresses, true);
}

static void take_news(struct routes *self)
{
    pthread_mutex_lock(&self->news.lock);
    char *nodes = self->news.nodes;
    self->news.nodes = NULL;
    pthread_mutex_unlock(&self->news.lock);
    if (nodes == NULL)
        return;
    size_t given = 0;
    VECTOR_EACH (route, self->list)
        given += (*route)->is_wanted = (*route)->is_given;
    want(self, nodes, false);
    if (given == 1 && strchr(nodes, ',') != NULL && !self->has_warned) {
        self->has_warned = true;
        log_warning("this relay was given only %s, and could not start while that node is down; give it "
                    "--appliance %s",
                    self->list.items[0]->address, nodes);
    }
    free(nodes);
}

/* Routes start in their order, so the earlier one has its keepers. */
static bool start_route(struct routes *self, size_t index, struct error *error)
{
    struct route *route = self->list.items[index];
    if ((route->dialer.stopping = eventfd(0, EFD_CLOEXEC)) < 0)
        return error_set(error, ERROR_FATAL, "cannot start: %s; raise `ulimit -n`", strerror(errno));
    if (route->keepers == NULL) {
        route->keepers = memory_zeroed(self->offers.count, sizeof *route->keepers);
        for (size_t source = 0; source < self->offers.count; source++)
            route->keepers[source] = (struct keeper){
                .dialer = &route->dialer,
                .offer = self->offers.items[source],
                .news = &self->news,
                .earlier = index > 0 ? &self->list.items[index - 1]->keepers[source] : NULL,
                .node = route->is_given ? 0 : bytes_hash(route->address, strlen(route->address), 0)};
    }
    for (; route->running < self->offers.count; route->running++)
        if (!keeper_start(&route->keepers[route->running], error))
            return false;
    return true;
}

static bool end_route(struct route *route, int64_t deadline_wall)
{
    if (route->dialer.stopping < 0)
        return true;
    eventfd_write(route->dialer.stopping, 1);
    for (; route->running > 0; route->running--)
        if (!thread_join(route->keepers[route->running - 1].thread, deadline_wall))
            return false;
    close(route->dialer.stopping);
    route->dialer.stopping = -1;
    return true;
}

bool routes_follow(struct routes *self, struct error *error)
{
    take_news(self);
    for (size_t index = 0; index < self->list.count; index++) {
        struct route *route = self->list.items[index];
        if (!route->is_wanted)
            end_route(route, clock_wall_ns() + LEAVING_PATIENCE_NS);
        else if (route->dialer.stopping < 0 && !start_route(self, index, error))
            return false;
    }
    return true;
}

bool routes_stop(struct routes *self, int64_t deadline_wall)
{
    VECTOR_EACH (route, self->list)
        if (!end_route(*route, deadline_wall))
            return false;
    VECTOR_EACH (offer, self->offers)
        offer_hang_up(*offer);
    VECTOR_EACH (offer, self->offers)
        if (!offer_join(*offer, deadline_wall))
            return false;
    return true;
}

void routes_free(struct routes *self)
{
    VECTOR_EACH (route, self->list) {
        free((*route)->address);
        free((*route)->dialer.host);
        free((*route)->keepers);
        free(*route);
    }
    VECTOR_EACH (offer, self->offers)
        offer_destroy(*offer);
    VECTOR_FREE(self->list);
    VECTOR_FREE(self->offers);
    free(self->news.nodes);
}
