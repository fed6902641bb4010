/* Turns the log's messages into events. */
#pragma once

#include "drivers/source/postgres/log/commit_time.h"
#include "drivers/source/postgres/log/log_reader.h"
#include "drivers/source/postgres/log/relations.h"

/* Why it stopped before a message. */
enum log_decoder_stop {
    STOP_AT_LIMIT, /* the event has the witness of the transaction that comes next, or of the position */
    STOP_FOR_TICK, /* a standby's log is read as far as the event's time and witness, with no commit there */
    STOP_FOR_NEWS, /* the log showed something about a table, which the stored catalog now has */
    STOP_FOR_CEILING, /* the stored catalog has a new ceiling on commit times */
};

struct log_decoder {
    struct log_reader *log;
    struct stored_catalog *stored;
    const struct source_settings *settings;
    struct relations relations;
    struct commit_times times;
    enum log_decoder_stop stop;
    uint64_t position;    /* after the last whole transaction, or after a quiet stretch of a standby's log */
    struct witness quiet; /* of the last such stretch */
    bool in_transaction;
    uint64_t messages_taken;   /* of the open transaction, besides descriptions */
    uint64_t repeats_left;     /* of those, which come again after a batch was cut off */
    bool is_passing_over;      /* a transaction before `position`, with which a batch began */
    bool has_failed_before;    /* the session before this one got no further */
    uint64_t salvaged_end;     /* of the open transaction, if its rest is left out; else 0 */
    size_t truncates_given;    /* of the current message */
    struct buffer narrowed[2]; /* its old and new row, if it has columns that the feed leaves out */
};

void log_decoder_init(struct log_decoder *self, struct log_reader *log, struct stored_catalog *stored,
                      const struct source_start *start);
void log_decoder_free(struct log_decoder *self);
/* Before anything is read: the log is that of a new slot, which starts here. */
void log_decoder_start_at(struct log_decoder *self, uint64_t position);
/* It begins no transaction whose commit record starts at `limit` or later. EVENT_STATE comes without a state:
 * it means that the caller has to act on `stop`, and the same message is then read again. */
enum source_event_kind log_decoder_next(struct log_decoder *self, uint64_t limit, struct source_event *event);
