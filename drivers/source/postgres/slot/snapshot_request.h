/* Gets a later scan its snapshot from a temporary slot, without blocking.
 *
 * The server makes a slot only once the transactions that have written are over, in any database. Its
 * snapshot is then at the end of the log. So what is in the log while the server still waits for one of them
 * lies before the snapshot, and can be read meanwhile. A rare race gives an earlier snapshot; the caller sees
 * that from its position, and asks again. */
#pragma once

#include "drivers/source/postgres/connection/pacemaker.h"
#include "drivers/source/postgres/slot/slot.h"

struct snapshot_request {
    struct exported_snapshot snapshot; /* it has only its exporter until it is ready */
    uint32_t process;                  /* the exporter's */
    bool has_waited;                   /* for a transaction */
    uint64_t earliest;                 /* the end of the log before that was last seen */
    struct pacemaker *pacemaker;       /* on a standby */
    uint64_t next_xid;                 /* on a standby, when it was asked */
    int64_t next_poll_ns;
    int64_t warn_at_ns;
};

static inline bool snapshot_request_is_open(const struct snapshot_request *self)
{
    return self->snapshot.exporter != NULL;
}

void snapshot_request_send(struct snapshot_request *self, struct database *database);
/* Returns whether the snapshot is ready. If not, `earliest` may have risen. */
bool snapshot_request_poll(struct snapshot_request *self, struct database *database);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t snapshot_request_prepare_sleep(const struct snapshot_request *self, struct wait_set *set);
/* Gives the slot up, made or not. */
void snapshot_request_close(struct snapshot_request *self);
