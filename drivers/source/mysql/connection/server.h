/* What a server says of its log and of its part in a cluster. Failures go to the client's error. */
#pragma once

#include "drivers/source/mysql/connection/client.h"
#include "drivers/source/mysql/position/gtid_set.h"

/* It means something only on one server. */
struct log_offset {
    uint64_t file; /* the number in its name */
    uint64_t offset;
};

struct log_offset log_offset_of(struct slice file, uint64_t offset);

static inline bool log_offset_less(struct log_offset a, struct log_offset b)
{
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

struct upstream {
    struct mysql_host address;
    uint32_t server_id; /* 0 if it is not known yet */
};

struct server_role {
    bool is_read_only;
    bool is_replica;
    VECTOR(struct upstream) upstreams; /* none if the user may not see them */
};

/* Replaces the set by the value of an SQL expression. */
bool server_read_gtids(struct sql_client *client, const char *expression, struct gtid_set *set);
/* All that it has committed and logged. */
bool server_read_executed(struct sql_client *client, struct gtid_set *set);
/* The same, once that covers `given`: a transaction is sent to readers before it is committed. */
bool server_await_executed(struct sql_client *client, const struct gtid_set *given, struct gtid_set *set);
int64_t server_read_time(struct sql_client *client);
/* One row, with the log's end and its filters. */
MYSQL_RES *server_read_log_status(struct sql_client *client);
struct log_offset server_read_log_end(struct sql_client *client);

/* Free it either way. */
bool server_read_role(struct sql_client *client, struct server_role *role);
void server_role_free(struct server_role *role);

/* Replaces a refusal for want of a privilege by one with the statement that grants it. */
void server_explain_denial(struct sql_client *client, const char *privilege, const char *purpose);
/* The user as GRANT takes it. To be freed. */
char *server_read_account(struct sql_client *client);
