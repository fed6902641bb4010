/* libpq connections whose waits can be interrupted, with display settings fixed and errors sorted by
 * whether retrying can mend them. A session that a pooler may share is given up before it changes anything.
 * Nothing shows a pooler's mode. But one that can replicate has to keep a walsender to its client in every
 * mode, and a walsender also runs SQL, so behind such a pooler all connections are for replication. */
#pragma once

#include "drivers/source/postgres/connection/hosts.h"

/* Of the row `s` of pg_replication_slots: a standby's copy of the primary's slot, which cannot be read. */
#define IS_SYNCED_COPY_SQL \
    "(pg_catalog.pg_is_in_recovery() AND pg_catalog.to_jsonb(s) @> '{\"synced\": true}')"

/* What the parts of the driver share. The first error is kept, and makes every later call fail at once. */
struct database {
    struct server_choice to; /* of all its connections */
    struct source_host *host;
    struct error *error;
    char sqlstate[6];              /* of that error, if the server sent it */
    bool is_nested;                /* that error arose in a function which the statement called */
    bool has_private_values;       /* so no message may quote a value */
    bool is_pooled;                /* the URL leads to a pooler */
    bool is_abandoned;             /* for another server, so no answer is waited for */
    bool is_standby;               /* when it was opened */
    bool has_synchronous_standbys; /* as last seen */
    PGconn *catalog;               /* for plain queries */
    char *role;                    /* these two are quoted for SQL */
    char *name;
    struct text_list search_path;
    char held_name[64]; /* of the feed's own publication, and by default of its slot */
    char slot_name[64];
    int64_t server_time; /* its clock, as last seen */
    uint64_t stand_ins;  /* for characters; see transcoder.h */
    uint64_t answers;    /* to queries */
};

/* Opens the catalog connection, to the primary unless the URL asks for a standby. Close it either way. */
bool database_open(struct database *self, const char *url, const struct source_start *start,
                   struct source_host *host, struct error *error);
bool database_open_at(struct database *self, struct server_choice to, const struct source_start *start,
                      struct source_host *host, struct error *error);
/* In place of the name that the options give. NULL is the default. */
bool database_name_slot(struct database *self, const char *name);
void database_close(struct database *self);
/* Forgets any error, and replaces the catalog connection, which may be in the middle of a query. */
bool database_reopen(struct database *self, const struct source_start *start);
void database_notice(const struct database *self, bool warning, const char *format, ...) PRINTF_LIKE(3);

static inline bool database_failed(const struct database *self)
{
    return self->error->kind != ERROR_NONE;
}

/* Forgets the error if it has this SQLSTATE, and says whether it did. */
bool database_forgive(struct database *self, const char *sqlstate);
/* The same for any error which says that a name no longer means the table or column that it did. */
bool database_forgive_missing(struct database *self);

PGconn *database_connect(struct database *self, bool replication);
/* Asks the server to end the connection's statement, if one is running. Returns within a second. */
void connection_cancel(PGconn *connection);
/* The last statement's result, to be cleared; NULL on failure. libpq's accessors take NULL for no rows. */
PGresult *database_query(struct database *self, PGconn *connection, const char *format, ...) PRINTF_LIKE(3);
bool database_execute(struct database *self, PGconn *connection, const char *format, ...) PRINTF_LIKE(3);
/* The server's message in an error, unless that may quote a private value. It is never NULL. */
const char *database_complaint(const struct database *self, const PGresult *result);
/* Records the failure of `result`, or of the connection if that is NULL. Returns false. */
bool database_fail(struct database *self, PGconn *connection, const PGresult *result);

/* Both are to be freed. */
char *sql_literal(const char *text);
char *sql_identifier(const char *name);

uint64_t result_number(const PGresult *result, int row, int column);
bool result_flag(const PGresult *result, int row, int column);
uint64_t result_lsn(const PGresult *result, int row, int column);
uint64_t lsn_parse(const char *text);
#define LSN_FORMAT "%X/%X"
#define LSN_PARTS(lsn) (unsigned)((lsn) >> 32), (unsigned)(lsn)

bool connection_check_url(const char *url, struct error *error);
