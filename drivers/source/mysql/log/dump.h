/* A connection on which a server sends its log. Reading it never waits.
 * The library would hold each event whole, and a compressed transaction is one. So its socket is read here.
 */
#pragma once

#include "drivers/source/mysql/binlog/reader.h"
#include "drivers/source/mysql/connection/server.h"
#include "drivers/source/mysql/position/place.h"

enum dump_step {
    DUMP_EVENT,
    DUMP_IDLE,
    DUMP_ENDED,  /* only one that was opened for a single transaction */
    DUMP_FAILED, /* ERROR_GAP if the server does not have what was asked for */
};

/* Both connect to the server of `like`, and use its error. They give NULL on failure. */
struct dump *dump_open_after(const struct sql_client *like, const struct gtid_set *executed);
/* Other transactions may come before and after this one. */
struct dump *dump_open_for(struct sql_client *like, const struct log_entry *entry);
void dump_close(struct dump *self);

/* The event is valid until the next call. */
enum dump_step dump_next(struct dump *self, struct binlog_event *event);
/* The same, but it waits, and is never idle. */
enum dump_step dump_await(struct dump *self, struct binlog_event *event);
/* Returns the longest sleep. */
int64_t dump_prepare_sleep(const struct dump *self, struct wait_set *set);

/* Adds the transactions that have arrived and are not executed to the itinerary, except `planned`. */
void dump_plan_ahead(const struct dump *self, struct log_place *place, const struct binlog_gtid *planned);
