/* The server behind a session: whether it can serve a feed, which one it is, and its clock. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

#define NOW_SQL "(extract(epoch FROM clock_timestamp()) * 1000000)::int8 * 1000"
#define WAL_PAGE_SIZE 8192
/* Of what can be decoded. */
#define LOG_END_SQL \
    "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"
/* A time by which all that was committed can be seen. A standby that has replayed no commit since it started
 * knows only that of its checkpoint. */
#define DATA_TIME_SQL                                                                                       \
    "(extract(epoch FROM least(clock_timestamp(), CASE WHEN pg_is_in_recovery() THEN coalesce("             \
    "pg_last_xact_replay_timestamp(), (pg_control_checkpoint()).checkpoint_time) END)) * 1000000)::int8 * " \
    "1000"

struct server {
    uint64_t system_identifier;
    uint32_t timeline;
    uint32_t database_oid;
    uint64_t log_end;
};

/* Checks the server's settings and the role, and says which server it is. A new source needs a free slot. */
bool server_check(struct database *database, bool makes_publication, bool is_new, struct server *server);

/* As database_connect, but only to the running server that has the catalog connection. No restore leaves that
 * connection open, so what one of a session's connections has proved holds for the others. */
PGconn *server_connect(struct database *database, bool replication, uint32_t *process);

/* By LOG_END_SQL. */
uint64_t database_log_end(struct database *database);
/* By DATA_TIME_SQL. */
int64_t database_now(struct database *database);
