/* A nameless file in $TMPDIR or /var/tmp, for a compressed transaction that is too large for memory. */
#pragma once

#include "drivers/source/mysql/binlog/reader.h"

struct event_spool {
    struct binlog_spool spool;
    int descriptor; /* -1 until it is needed */
};

struct event_spool event_spool_of(void);
void event_spool_free(struct event_spool *self);
