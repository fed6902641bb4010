/* One connection, for statements that are waited for.
 * Its first error stands: after it every call does nothing, and gives no rows. So a caller checks once. */
#pragma once

#include "drivers/source/mysql/connection/login.h"

struct sql_client {
    const struct mysql_url *url;
    struct library_wait wait;
    struct error *error;
    MYSQL *handle;
    const struct mysql_host *address;
    char *label; /* of the server, for messages */
    bool is_mariadb;
    unsigned long version; /* such as 80400 */
    uint64_t identity;     /* tells the server from the others of its cluster */
    uint32_t server_id;
    unsigned code; /* the server's own, of the error */
};

struct sql_client sql_client_of(const struct mysql_url *url, struct source_host *host, struct error *error);
/* The address is borrowed. */
bool sql_client_connect(struct sql_client *self, const struct mysql_host *address);
/* Connects to the very server that `other` has reached, which a name or a proxy need not lead to again. */
bool sql_client_join(struct sql_client *self, const struct sql_client *other);
/* It can connect again afterwards. */
void sql_client_close(struct sql_client *self);

static inline bool sql_client_failed(const struct sql_client *self)
{
    return self->error->kind != ERROR_NONE;
}

/* Takes the library's last error, and returns false. */
bool sql_client_fail(struct sql_client *self);
/* Clears the error if it has this code, and returns whether it had. */
bool sql_client_forgive(struct sql_client *self, unsigned code);
/* Pauses a loop that waits for the server. False if the host has given up, or there is an error. */
bool sql_client_pause(struct sql_client *self, int64_t duration_ns);

bool sql_client_run(struct sql_client *self, const char *format, ...) PRINTF_LIKE(2);
/* For sql_next_row and mysql_free_result, which both take NULL. */
MYSQL_RES *sql_client_query(struct sql_client *self, const char *format, ...) PRINTF_LIKE(2);
/* The first value, or "". To be freed. */
char *sql_client_value(struct sql_client *self, const char *format, ...) PRINTF_LIKE(2);
/* Appends the first value of each row. A failure is copied to `error`. */
bool sql_client_gather(struct sql_client *self, const char *sql, struct buffer *answer, struct error *error);
/* Its rows are read as they are asked for. After the last, call sql_client_end_stream. */
MYSQL_RES *sql_client_stream(struct sql_client *self, const char *sql);
/* If rows are left, the connection is cut. It takes NULL. */
bool sql_client_end_stream(struct sql_client *self, MYSQL_RES *result);

MYSQL_ROW sql_next_row(MYSQL_RES *result);
/* The value in the first column whose name ends like this; "" if it is null or missing. */
const char *sql_field(MYSQL_RES *result, MYSQL_ROW row, const char *ending);

/* These quote, and are to be freed. */
char *sql_quote_text(const char *text);
char *sql_quote_name(const char *name);
char *sql_quote_table(const char *database, const char *name);

void host_tell(struct source_host *host, bool warning, const char *format, ...) PRINTF_LIKE(3);
