/* The log's messages: in batches while a session starts far behind, and then as a stream for good. */
#pragma once

#include "drivers/source/postgres/connection/transcoder.h"
#include "drivers/source/postgres/log/batch.h"
#include "drivers/source/postgres/log/quorum.h"
#include "drivers/source/postgres/log/replay.h"
#include "drivers/source/postgres/log/replication.h"

enum backlog_state {
    BACKLOG_POSSIBLE,
    BACKLOG_UNCOMMITTED, /* a batch has been read, and another may follow */
    BACKLOG_OVER,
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
bool log_reader_open(struct log_reader *self, uint64_t position);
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
