/* Writes to the log, so that an idle source moves on and a moment can be found there again. */
#pragma once

#include "drivers/source/postgres/log/replay.h"

struct heartbeat {
    struct database *database;
    struct replay *replay; /* which does this for a standby */
    int64_t interval_ns;
    int64_t next_ns;
    uint64_t retained_bytes; /* by the slot, at the last one */
    bool has_warned_of_standby;
    bool has_warned_of_wait;
};

/* Returns a position that is after all that can be seen by now, and that the decoder will reach. */
uint64_t heartbeat_write(struct heartbeat *self);
/* The one that is due at `next_ns`. */
void heartbeat_keep_time(struct heartbeat *self);

/* Whether the server shows all that was committed when the session began. */
static inline bool heartbeat_is_current(const struct heartbeat *self)
{
    return !self->database->is_standby || self->replay->is_current;
}
