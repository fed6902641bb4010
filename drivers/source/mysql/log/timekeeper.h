/* Lets an idle source advance, without writing to its database. A thread takes *moments*: a time, and
 * transactions that include all which were committed by then. Once those are given, the source may tick to
 * it.
 *
 * On a replica the time is the primary's, and a moment is held back until the replica has applied what the
 * primary then had. If the primary cannot be asked, moments have no time. */
#pragma once

#include "drivers/source/mysql/connection/server.h"

struct moment {
    int64_t taken_ns; /* by the steady clock, no later than it was taken; 0 for none */
    int64_t time;     /* 0 if it is not known */
    struct gtid_set executed;
    int64_t clock_offset_ns; /* of the server's clock from the steady one */
};

/* It borrows `like`, whose server, host and error it uses. If the server falls silent, that client's
 * waits end too. NULL on failure. */
struct timekeeper *timekeeper_start(struct sql_client *like, int64_t interval_ns);
void timekeeper_stop(struct timekeeper *self);

/* Asks for a moment without delay. */
void timekeeper_hurry(struct timekeeper *self);
/* Passes on its warnings and its failure. Fills `moment` with the newest if there is one, and that is none.
 */
void timekeeper_tend(struct timekeeper *self, struct moment *moment);
void timekeeper_prepare_sleep(const struct timekeeper *self, struct wait_set *set);

void moment_free(struct moment *moment);
