/* A place in the log, which means the same on every server of a cluster.
 *
 * A position counts transactions. A GTID set does not say in which order they were given, and another server
 * may have logged them in another. So the token also has an *itinerary*: the GTIDs that come next, as runs of
 * numbers, of which the last is open-ended. No transaction is given unless a stored itinerary expects it. So
 * a replay knows the order, and one token serves all later positions, until it is replaced. A primary's log
 * is a single run. */
#pragma once

#include "drivers/source/mysql/position/gtid_set.h"

#define ITINERARY_RUNS_MAX 512

/* What it takes to ask a server for one transaction. */
struct log_entry {
    struct binlog_gtid gtid;   /* its number is 0 if there is none */
    struct binlog_gtid before; /* for MariaDB: the one before it in its domain, likewise */
};

struct gtid_run {
    struct binlog_gtid first;
    uint64_t count;
};

/* An XA transaction whose rows lie behind, and whose end lies ahead. */
struct prepared_xa {
    uint64_t name; /* a digest of its XID */
    struct log_entry entry;
};

struct log_place {
    uint64_t position;
    struct gtid_set executed;
    struct log_entry last;
    VECTOR(struct gtid_run) itinerary;
    size_t run;      /* the first that is not used up */
    int64_t ceiling; /* a later commit time is not believed */
    uint64_t server; /* the identity of the one that was read */
    VECTOR(struct prepared_xa) prepared;
};

/* NULL if there is no itinerary. */
static inline const struct binlog_gtid *log_place_expected(const struct log_place *self)
{
    return self->run < self->itinerary.count ? &self->itinerary.items[self->run].first : NULL;
}

static inline bool log_place_expects(const struct log_place *self, const struct binlog_gtid *gtid)
{
    return log_place_expected(self) != NULL && gtid_equal(log_place_expected(self), gtid);
}

/* For a transaction that comes next in its origin. */
struct log_entry log_entry_after(const struct gtid_set *executed, const struct binlog_gtid *gtid);

/* Passes that many transactions of the itinerary, which there must be. */
void log_place_advance(struct log_place *self, uint64_t steps);
void log_place_clear_itinerary(struct log_place *self);
/* False if the itinerary is full. */
bool log_place_plan(struct log_place *self, const struct binlog_gtid *gtid);

/* Replaces the buffer's contents. */
void log_place_store(struct log_place *self, struct buffer *token);
/* Free it either way. */
bool log_place_load(struct log_place *self, struct slice token, uint64_t position);
void log_place_free(struct log_place *self);
