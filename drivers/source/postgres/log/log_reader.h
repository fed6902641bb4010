/* The log's messages: in batches while the session is far behind, and else as a stream.
 *
 *   POSSIBLE    -> OVER         the backlog is short, or a batch broke or did not get far: the stream starts
 *   POSSIBLE    -> UNCOMMITTED  a batch got far
 *   OVER        -> UNCOMMITTED  the stream has fallen far behind, and its rest is over
 *   UNCOMMITTED -> POSSIBLE     a barrier is asked for, after which any stream is closed
 *
 * Invariants:
 *   1. A batch begins only between transactions, with all that was read committed.
 *   2. Once it follows a batch, the stream runs for a rest. That doubles with each batch that breaks. */
#pragma once

#include "drivers/source/postgres/connection/transcoder.h"
#include "drivers/source/postgres/log/batch.h"
#include "drivers/source/postgres/log/quorum.h"
#include "drivers/source/postgres/log/replay.h"
#include "drivers/source/postgres/log/replication.h"

enum backlog_state {
    BACKLOG_POSSIBLE,
    BACKLOG_UNCOMMITTED,
    BACKLOG_OVER,
};

/* What the stream has brought since it was last asked whether it is behind. */
struct stream_stretch {
    uint64_t start;
    uint64_t messages;
};

struct log_reader {
    struct database *database;
    const char *publication;
    struct replication replication;
    struct batch_reader batch; /* whose messages pass through `replication` too */
    struct quorum quorum;      /* of a primary */
    struct replay replay;      /* of a standby */
    bool is_held;              /* the next message, for the quorum */
    enum backlog_state backlog;
    struct stream_stretch stretch;
    int64_t rest_end_ns;
    unsigned setbacks; /* failed sessions and broken batches, since a batch was whole */
    bool transcodes;
    struct transcoder transcoder;
    bool has_opened;     /* so the server and the slot have passed their checks */
    uint32_t own_reader; /* the last process that held the slot for this session */
};

enum log_read {
    LOG_MESSAGE,
    LOG_NOTHING,
    LOG_BATCH_ENDED, /* maybe inside a transaction, which then comes again from its start */
    LOG_FAILED,
};

void log_reader_init(struct log_reader *self, struct database *database, const char *publication,
                     const struct source_start *start);
/* Starts a batch or the stream after `position`, unless one is under way. False if all that was read has to
 * be committed first. */
bool log_reader_open(struct log_reader *self, uint64_t position, bool in_transaction);
/* `position` is the end of the last whole transaction. */
enum log_read log_reader_read(struct log_reader *self, uint64_t position);

/* It is read again until it is consumed, and its bytes stay valid until the read after that. */
static inline struct slice log_reader_message(const struct log_reader *self)
{
    return self->replication.message;
}

static inline void log_reader_consume(struct log_reader *self)
{
    replication_consume(&self->replication);
    self->stretch.messages++;
}

static inline bool log_reader_is_in_batch(const struct log_reader *self)
{
    return self->batch.state != BATCH_CLOSED;
}

/* Lets the server release its log up to `position`. */
void log_reader_confirm(struct log_reader *self, uint64_t position);
void log_reader_tend(struct log_reader *self, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t log_reader_prepare_sleep(const struct log_reader *self, struct wait_set *set);
/* Makes the last confirmation take effect. `was_stopped`: a wait of the session's was cut short. */
void log_reader_close(struct log_reader *self, const struct source_start *start, bool was_stopped,
                      int64_t give_up_ns);
