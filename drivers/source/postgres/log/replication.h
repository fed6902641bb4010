/* The replication connection: pgoutput's messages in, and confirmations out. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

struct replication {
    struct database *database;
    PGconn *connection; /* NULL until it is started */
    uint32_t process;   /* the server's, of the last connection */
    char *frame;
    struct slice message; /* the current one, until it is consumed; empty if there is none */
    uint64_t server_position;
    uint64_t confirmed;
    int64_t next_status_ns;
    bool was_flowing; /* the last read brought something */
    bool napping;
    char complaint[512]; /* the server's own words, after a read has failed */
};

bool replication_start(struct replication *self, struct database *database, const char *publication,
                       uint64_t position);
/* Waits briefly for the last confirmation to take effect. */
void replication_close(struct replication *self);

/* Makes `message` the next one, unless it is still set. False if there is none yet, or on failure. */
bool replication_read(struct replication *self);
/* Its bytes stay valid until the next read. */
static inline void replication_consume(struct replication *self)
{
    self->message.length = 0;
}

/* Lets the server release its log up to `position`, now or when the stream starts. */
void replication_confirm(struct replication *self, uint64_t position);
void replication_keep_alive(struct replication *self, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t replication_prepare_sleep(const struct replication *self, struct wait_set *set);
