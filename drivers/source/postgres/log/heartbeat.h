/* Writes to the log, so that an idle source moves on and a moment can be found there again. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

struct heartbeat {
    struct database *database;
    int64_t interval_ns;
    int64_t next_ns;
    uint64_t retained_bytes; /* by the slot, at the last one */
    bool has_warned_of_standby;
    bool has_warned_of_wait;
};

/* Returns its position, which is before that of its commit. */
uint64_t heartbeat_write(struct heartbeat *self);
