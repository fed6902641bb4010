/* The log: a watch, as transactions. It is on all keys where the user may read them, so that a lost revision
 * shows, and so that an idle prefix keeps ahead of compaction. */
#pragma once

#include "drivers/source/etcd/history.h"
#include "drivers/source/etcd/recent_keys.h"
#include "drivers/source/etcd/revisions.h"
#include "drivers/source/etcd/rows.h"

struct etcd_watch {
    struct etcd_client *client;
    struct etcd_rows *rows;
    struct etcd_contents *contents;
    struct witness witness; /* of the revision that began last */
    int64_t audited;        /* no delete was left out up to here */
    struct grpc_call call;
    struct revisions revisions;
    const Etcd__Event *held; /* waits behind a barrier */
    bool has_events;         /* a response has brought some */
    bool is_in_fragments;
    bool is_behind;  /* the last response was older than the store */
    int64_t awaited; /* a revision that exists; silence before it is looked into */
    int64_t silent_since_ns;
    int64_t next_check_ns;
    int64_t next_request_ns;
    struct recent_keys recent;
};

/* Gives what follows revision `position`. The watch must be all zeros. It keeps `contents` up to date,
 * which are those of that revision or a later one. */
bool etcd_watch_open(struct etcd_watch *self, struct etcd_client *client, struct etcd_rows *rows,
                     struct etcd_contents *contents, int64_t position);
void etcd_watch_close(struct etcd_watch *self);

/* EVENT_NONE, EVENT_BEGIN (without a time or a witness), EVENT_CHANGE, EVENT_BARRIER, EVENT_COMMIT or
 * EVENT_ERROR. The position can also rise with EVENT_NONE. */
enum source_event_kind etcd_watch_next(struct etcd_watch *self, struct source_event *event);
/* Between revisions: fails if a compaction has taken deletes from those that were given. */
bool etcd_watch_audit(struct etcd_watch *self);
void etcd_watch_await(struct etcd_watch *self, int64_t revision);
/* Returns the longest sleep. */
int64_t etcd_watch_prepare_sleep(const struct etcd_watch *self, struct wait_set *set);
