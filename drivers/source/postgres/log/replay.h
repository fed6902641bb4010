/* Keeps time for a source that is a standby.
 *
 * Heartbeats are written on its primary, and come back through the log like any commit. Where they do not,
 * the standby's last replayed commit stands in: once the log is read that far, the source ticks to its time.
 * Either way the source claims nothing that the standby has not replayed. */
#pragma once

#include "drivers/source/postgres/connection/pacemaker.h"

struct replay_point {
    uint64_t position; /* 0 for none */
    int64_t time;
};

struct replay {
    struct pacemaker *pacemaker;
    int64_t restart_ns; /* of one that has failed */
    bool has_warned_of_primary;

    uint64_t goal;   /* the end of the log when the session began; 0 until that is known */
    bool is_current; /* the standby has replayed that */
    int64_t warn_of_lag_ns;
    bool is_paused; /* by pg_wal_replay_pause(), when it was last looked at */

    struct replay_point noted; /* a heartbeat may yet pass it, which saves the commit that a tick costs */
    int64_t noted_ns;
    struct replay_point due; /* to tick to; the decoder clears it */
    PGconn *walsender;       /* only that can tell the timeline */
};

/* In place of a heartbeat. Returns how far the standby has replayed, and fails if it has been promoted. With
 * `is_awaited` the log is sure to be read that far, also if no commit follows. */
uint64_t replay_look(struct replay *self, struct database *standby, int64_t interval_ns, bool is_awaited);
/* For a position that has been replayed. */
struct witness replay_witness(struct replay *self, struct database *standby, uint64_t position);
void replay_close(struct replay *self);
