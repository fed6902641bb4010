/* A bounded stretch of a slot's log, through the peek function and COPY. It has the stream's own messages,
 * and is several times faster, since a walsender makes a system call for each message.
 *
 * The server gathers the whole batch first, in a temporary file, and holds a snapshot until it is read. So a
 * batch is tried only under a temp_file_limit, and is given up if its reader is slow. No failure here is an
 * error: the stream goes on from the same place. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

#define BATCH_LOG_BYTES (256 * MIB)

enum batch_state {
    BATCH_CLOSED,
    BATCH_GATHERING,
    BATCH_FLOWING,
    BATCH_WHOLE,
    BATCH_BROKEN,
};

struct batch_reader {
    enum batch_state state;
    struct database database; /* borrows the session's, and has an error of its own */
    struct error error;
    PGconn *connection;
    bool is_copying;
    char *frame;
    uint32_t process; /* the server's */
    uint64_t slot_position;
    uint64_t start;
    int64_t deadline_ns;
};

/* False if this role cannot have its temporary files limited. */
bool batch_connect(struct batch_reader *self, const struct database *database);
/* It begins where the slot is confirmed, so the transactions between there and `start` come again. */
void batch_begin(struct batch_reader *self, const char *publication, uint64_t slot_position, uint64_t start);
/* A message stays valid until the next call. It is empty if there is none yet, or no more. */
struct slice batch_read(struct batch_reader *self);
/* Gives the batch up once its answer has waited too long. The last message stays valid. */
void batch_tend(struct batch_reader *self, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t batch_prepare_sleep(const struct batch_reader *self, struct wait_set *set);
void batch_close(struct batch_reader *self);
