/* Gives the log as committed transactions, in the order of the itinerary wherever that is binding.
 *
 * An XA transaction is logged when it is prepared. It is then given as an empty one, and its rows come in the
 * transaction that commits it. */
#pragma once

#include "drivers/source/mysql/log/dump.h"
#include "drivers/source/mysql/log/shelf.h"

enum transaction_step {
    STEP_IDLE,
    STEP_FAILED,
    STEP_HEAD,     /* a transaction is ready to begin */
    STEP_EVENT,    /* a table map, rows, or a statement that is no part of the transaction's frame */
    STEP_END,      /* the place is now after the transaction */
    STEP_ROLLBACK, /* some of the transaction's rows so far were undone */
    STEP_LOSS,     /* rows of any table may have changed unseen, for the reason in `loss` */
};

struct transaction_head {
    struct binlog_gtid gtid;
    int64_t time;
    uint64_t digest;
};

enum reading_state {
    READING_BETWEEN,
    READING_OUT_OF_TURN,
    READING_HEAD,
    READING_READY,
    READING_BODY,
    READING_XA,
    READING_DONE,
};

struct transactions {
    struct sql_client *client;
    struct log_place place;
    uint64_t replay_end;      /* below this position the itinerary is binding */
    bool place_has_news;      /* which its last token lacks */
    struct log_offset offset; /* the server's log is given up to here */
    unsigned heartbeats;      /* since the last transaction, with no progress */
    struct transaction_head head;
    struct binlog_event event;
    const char *loss;

    enum reading_state state;
    struct binlog_group group;
    bool has_event;  /* it is read, and not yet looked at */
    bool is_framed;  /* a commit will end it, and not its first statement */
    bool is_fetched; /* its rows are those of a prepared one */
    uint64_t xa_name;

    /* Events come from the first of these that is there. */
    struct slice kept_rest;
    struct dump *side_dump;
    struct dump *dump;
    struct buffer kept;
    struct binlog_gtid sought; /* in the side dump; its number is 0 once it is found */

    struct shelf early;    /* out of turn */
    struct gtid_set seen;  /* all that is executed or early, while any is early */
    struct shelf prepared; /* only those that this session has read */
};

/* The caller has filled in the client and the place. */
bool transactions_open(struct transactions *self);
void transactions_close(struct transactions *self);

static inline bool transactions_are_replayed(const struct transactions *self)
{
    return self->place.position < self->replay_end;
}

/* Between transactions: STEP_HEAD, again and again until it is begun, or STEP_LOSS. */
enum transaction_step transactions_peek(struct transactions *self);
/* Makes a new itinerary, which starts with the head. It must be stored before that is begun. */
void transactions_plan(struct transactions *self);
void transactions_begin(struct transactions *self);
/* Within a transaction. The event is valid until the next call. */
enum transaction_step transactions_next(struct transactions *self);

int64_t transactions_prepare_sleep(const struct transactions *self, struct wait_set *set);
