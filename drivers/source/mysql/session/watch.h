/* Reads the server's catalog when DDL calls for it, and now and then for what no log shows. Each reading is
 * applied once the log has reached it. */
#pragma once

#include "drivers/source/mysql/session/context.h"

struct table_watch {
    struct mysql_context *context;
    struct comparison comparison;
    bool is_pending;
    bool has_compared; /* in this session */
    int64_t earliest_ns;
    int64_t latest_ns;
};

bool table_watch_read(struct table_watch *self);
/* Returns whether the catalog has changed. */
bool table_watch_apply(struct table_watch *self);
/* Between transactions: does either if it is due, and returns whether the catalog has changed. */
bool table_watch_tend(struct table_watch *self, int64_t now_ns);
/* When there may be something to do without the log. */
int64_t table_watch_deadline(const struct table_watch *self);
