#include "drivers/source/etcd/revisions.h"

#include <inttypes.h>

void revisions_free(struct revisions *self)
{
    etcd__watch_response__free_unpacked(self->response, NULL);
    self->response = NULL;
    self->next_event = 0;
}

static enum revision_step end_revision(struct revisions *self)
{
    self->position = self->open;
    self->open = 0;
    return REVISION_END;
}

/* Only a fragment can leave a revision unfinished. A dense watch needs no progress notification, and on an
 * old server one may overtake events. */
static enum revision_step end_response(struct revisions *self)
{
    const Etcd__WatchResponse *response = self->response;
    bool ends_revision = self->open != 0 && response->n_events > 0 && !response->fragment;
    if (!self->are_dense && self->open == 0 && response->n_events == 0 && !response->created &&
        response->header != NULL)
        self->position = GREATER(self->position, response->header->revision);
    revisions_free(self);
    return ends_revision ? end_revision(self) : REVISION_NONE;
}

static int64_t revision_of(const Etcd__Event *event)
{
    return event->pair != NULL ? event->pair->mod_revision : -1;
}

size_t revisions_look_ahead(const struct revisions *self, bool *is_whole)
{
    const Etcd__WatchResponse *response = self->response;
    size_t end = self->next_event;
    while (end < response->n_events && revision_of(response->events[end]) == self->open)
        end++;
    *is_whole =
        end < response->n_events ? revision_of(response->events[end]) > self->open : !response->fragment;
    return end;
}

enum revision_step revisions_next(struct revisions *self, const Etcd__Event **event, struct error *error)
{
    if (self->response == NULL)
        return REVISION_NONE;
    for (; self->next_event < self->response->n_events; self->next_event++) {
        *event = self->response->events[self->next_event];
        int64_t revision = revision_of(*event);
        if (self->open != 0 && revision > self->open)
            return end_revision(self);
        if (self->open != 0 && revision == self->open) {
            self->next_event++;
            return REVISION_EVENT;
        }
        if (self->open == 0 && revision == self->first && self->position == self->first)
            continue;
        if (self->open != 0 || revision <= self->position ||
            (self->are_dense && revision - 1 != self->position)) {
            error_set(error, ERROR_TRANSIENT, "its watch went from revision %" PRId64 " to %" PRId64,
                      GREATER(self->open, self->position), revision);
            return REVISION_FAULT;
        }
        self->open = revision;
        return REVISION_BEGIN;
    }
    return end_response(self);
}
