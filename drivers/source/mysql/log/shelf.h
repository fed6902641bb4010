/* Transactions that have been read before their turn. Small ones keep their events. Of the others only the
 * entry is kept, by which the server is asked for them again. */
#pragma once

#include "drivers/source/mysql/position/place.h"

#define SHELF_BYTES_MAX (16 * MIB)

struct shelved {
    struct log_entry entry;
    struct buffer events; /* empty if they did not fit */
    bool is_too_large;
};

/* All zeros is empty. */
struct shelf {
    struct shelved *items;
    size_t count;
    size_t bytes;
};

void shelf_begin(struct shelf *self, struct log_entry entry);
/* To the transaction that was begun last. */
void shelf_add(struct shelf *self, const struct binlog_event *event);
/* NULL if it is not there. */
struct shelved *shelf_find(const struct shelf *self, const struct binlog_gtid *gtid);
/* The caller gets its events. */
struct shelved shelf_take(struct shelf *self, struct shelved *shelved);
void shelf_free(struct shelf *self);

/* Takes the first of a shelved transaction's events, which points into them. */
void shelved_event_take(struct slice *events, struct binlog_event *event);
