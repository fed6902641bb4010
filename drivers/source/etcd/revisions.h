/* Cuts a watch's responses into whole revisions, and holds them to their order. It does no I/O. */
#pragma once

#include "drivers/etcd/rpc.pb-c.h"
#include "frontier/base/error.h"

struct revisions {
    bool are_dense;                /* the watch sees every key, so it may skip no revision */
    int64_t first;                 /* the watch starts with this one, which the feed has already */
    int64_t position;              /* all up to here has been given */
    int64_t open;                  /* the revision that has begun, or 0 */
    Etcd__WatchResponse *response; /* NULL when the next is wanted */
    size_t next_event;
};

enum revision_step {
    REVISION_NONE, /* set `response` to the next one */
    REVISION_BEGIN,
    REVISION_EVENT, /* valid until the next step */
    REVISION_END,
    REVISION_FAULT, /* the error is a clause to follow the member's name */
};

enum revision_step revisions_next(struct revisions *self, const Etcd__Event **event, struct error *error);
/* After REVISION_BEGIN: the index in `response` behind the revision's events, and whether those are all. */
size_t revisions_look_ahead(const struct revisions *self, bool *is_whole);
void revisions_free(struct revisions *self);
