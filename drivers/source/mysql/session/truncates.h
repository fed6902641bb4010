/* The truncates of a new round's tables and of dropped ones, which follow a tick. Each is a chunk of its own.
 */
#pragma once

#include "drivers/source/mysql/catalog/stored.h"

/* All zeros is at the start. */
struct truncates {
    size_t table;
    unsigned step;
};

/* EVENT_END after the last. */
enum source_event_kind truncates_next(struct truncates *self, const struct mysql_catalog *catalog,
                                      struct source_event *event);
/* Records that they are given, and puts out the tables that depart. If any has, a tick must store that. */
bool truncates_settle(struct mysql_catalog *catalog);
