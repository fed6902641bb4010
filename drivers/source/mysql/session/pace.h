/* Decides when the clock ticks, and which commit times are believed.
 *
 * A session can date its commit as it likes, and one from the future would drag RESOLVED along. So the token
 * has a ceiling, a little ahead of the server's clock, and a later commit is stamped just after the one
 * before. As the ceiling is stored, a replay decides alike. */
#pragma once

#include "drivers/source/mysql/log/timekeeper.h"
#include "drivers/source/mysql/log/transactions.h"

struct pace {
    struct transactions *log;
    const struct source_settings *settings;
    struct timekeeper *timekeeper; /* NULL in an export */
    struct moment moment;          /* which the log has yet to reach */
    struct gtid_set last_executed; /* of the moment before */
    int64_t clock_offset_ns;
    int64_t newest_change; /* the time of the last transaction that had any */
    int64_t probe_ns;      /* when it was asked for; 0 if none is open */
    bool has_warned;
};

bool pace_start(struct pace *self, struct transactions *log, const struct source_settings *settings);
void pace_stop(struct pace *self);
/* For a new history: waits until the server shows the present, and returns its time. 0 on failure. */
int64_t pace_await_present(struct pace *self);
void pace_probe(struct pace *self);

/* Passes on the timekeeper's failure. It may be called anywhere. */
void pace_tend(struct pace *self);
/* Between transactions: whether the log has reached a moment. If so, pace_spend_moment must follow. */
bool pace_has_moment(struct pace *self, bool log_is_idle);
bool pace_answers_probe(const struct pace *self);
/* Returns the time to tick to, or 0 if the changes have kept the clock going. */
int64_t pace_spend_moment(struct pace *self);

/* For a tick, which stores it. */
void pace_raise_ceiling(struct pace *self);
bool pace_needs_ceiling(const struct pace *self);
/* The time with which the log's head begins. */
int64_t pace_stamp(struct pace *self);
