/* A source database, and the model that the sink is checked against: its whole log, and its state after each
 * transaction. A restore takes transactions out of its history, whose places are the feed's positions, and
 * not out of its log, by whose indexes the checker goes. The two are equal until then. */
#pragma once

#include "frontier/schema/layout.h"
#include "tests/simulation/scenario.h"

#define TABLES 3
#define SLOTS 16 /* of a table; like pages, they are what a scan divides */
#define KEYS 24
#define VALUE_LENGTH_MAX (1300 * KIB)

struct row {
    uint32_t version; /* new at each write; 0 for no row */
    uint32_t key;
    uint32_t body_start; /* in the text that all bodies are cut from */
    uint32_t body_length;
    uint64_t body_hash;
};

struct table_state {
    bool exists;
    uint32_t schema;
    uint32_t rewrites;  /* times that its rows changed with nothing in the log */
    uint32_t removals;  /* times that some of them also went */
    uint32_t last_slot; /* that was written; it is likely to be written again */
    struct row rows[SLOTS];
};

struct database_state {
    uint32_t last_version;
    struct table_state tables[TABLES];
};

enum change_kind {
    CHANGE_INSERT,
    CHANGE_UPDATE,
    CHANGE_DELETE,
    CHANGE_TRUNCATE,
    CHANGE_MOVE_OUT, /* the two rows that the sink gets for one change of a key */
    CHANGE_MOVE_IN,
};

struct logged_change {
    enum change_kind kind;
    uint32_t position;
    uint32_t logical;
    uint32_t table;
    uint32_t schema;
    bool keeps_body;
    bool follows_rewrite;
    struct row before;
    struct row after;
};

struct transaction {
    int64_t commit_time;
    size_t changes_end; /* a heartbeat has no changes */
    size_t state;
    bool is_empty; /* not even a heartbeat: it wrote only to tables that are not published */
};

/* Where a table entered the feed. */
struct joining {
    bool joined;
    bool is_first; /* with the source itself */
    bool scanned;
    uint64_t position;
    struct row rows[SLOTS]; /* that it had there, unless they were scanned */
};

struct database {
    const struct scenario *scenario;
    unsigned shard;
    VECTOR(struct transaction) log;
    VECTOR(size_t) history; /* indexes in the log */
    VECTOR(struct logged_change) changes;
    VECTOR(struct database_state) states;
    int64_t clock_offset_ns;
    int64_t down_until_ns;
    uint64_t released;
    bool dropped;
    unsigned restores;
    uint64_t slot_made_at;
    bool has_lost_slot;
    bool has_left;                   /* the feed, once */
    bool may_have_gap;               /* something was done that can cause one */
    bool has_told_gap;               /* the feed has stopped for one, and has not been rescanned */
    bool is_inexact;                 /* it has had one, so only its last state is owed, and not each change */
    struct joining joinings[TABLES]; /* known once the feed has committed them */
};

void database_init(struct database *self, const struct scenario *scenario, unsigned shard);
void database_free(struct database *self);

int64_t database_clock(const struct database *self);
/* Both add a transaction, and return its position. */
uint64_t database_transact(struct database *self);
uint64_t database_heartbeat(struct database *self);
/* Goes back to the state at this position, slot and all. */
void database_restore(struct database *self, uint64_t position);

static inline uint64_t database_head(const struct database *self)
{
    return self->history.count - 1;
}

static inline const struct transaction *database_at(const struct database *self, uint64_t position)
{
    return &self->log.items[self->history.items[position]];
}

static inline const struct database_state *database_state_at(const struct database *self, uint64_t position)
{
    return &self->states.items[database_at(self, position)->state];
}

static inline bool table_is_keyed(const struct scenario *scenario, unsigned table)
{
    return (scenario->keyless_tables >> table & 1) == 0;
}

struct slice row_body(const struct row *row);
/* Fills an empty layout: id, version, body, origin, and a column that is named after the schema. */
void table_describe(const struct scenario *scenario, unsigned table, uint32_t schema, struct layout *layout);
