#include "drivers/source/mysql/connection/server.h"

#include <ctype.h>
#include <mysqld_error.h>

#define LOG_STATUS_RENAMED_IN 80200

struct log_offset log_offset_of(struct slice file, uint64_t offset)
{
    struct log_offset place = {.offset = offset};
    for (size_t at = 0; at < file.length; at++)
        place.file = isdigit(file.data[at]) ? 10 * place.file + (file.data[at] - '0') : 0;
    return place;
}

bool server_read_gtids(struct sql_client *client, const char *expression, struct gtid_set *set)
{
    char *text = sql_client_value(client, "SELECT %s", expression);
    gtid_set_free(set);
    if (!gtid_set_parse(set, text, client->is_mariadb))
        error_set(client->error, ERROR_FATAL, "%s gives GTIDs in an unknown form: %.200s; upgrade Tidemark",
                  client->label, text);
    free(text);
    return !sql_client_failed(client);
}

bool server_read_executed(struct sql_client *client, struct gtid_set *set)
{
    return server_read_gtids(client, client->is_mariadb ? "@@gtid_binlog_pos" : "@@global.gtid_executed",
                             set);
}

bool server_await_executed(struct sql_client *client, const struct gtid_set *given, struct gtid_set *set)
{
    for (int64_t waited_ns = 0; server_read_executed(client, set) && !gtid_set_covers(set, given);
         waited_ns += MILLISECOND)
        if (waited_ns > client->url->connect_timeout_ns)
            return error_set(client->error, ERROR_TRANSIENT, "%s has not committed all that it has sent",
                             client->label);
        else if (!sql_client_pause(client, MILLISECOND))
            return false;
    return !sql_client_failed(client);
}

int64_t server_read_time(struct sql_client *client)
{
    char *text =
        sql_client_value(client, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))");
    int64_t microseconds = strtoll(text, NULL, 10);
    free(text);
    return CLAMPED(microseconds, 0, WALL_MAX / MICROSECOND) * MICROSECOND;
}

MYSQL_RES *server_read_log_status(struct sql_client *client)
{
    bool has_old_name = client->is_mariadb || client->version < LOG_STATUS_RENAMED_IN;
    MYSQL_RES *result = sql_client_query(client, "SHOW %s STATUS", has_old_name ? "MASTER" : "BINARY LOG");
    server_explain_denial(client, "REPLICATION CLIENT", "see where the log ends");
    return result;
}

struct log_offset server_read_log_end(struct sql_client *client)
{
    MYSQL_RES *result = server_read_log_status(client);
    MYSQL_ROW row = sql_next_row(result);
    const char *file = sql_field(result, row, "File");
    struct log_offset end =
        log_offset_of(slice_of(file, strlen(file)), strtoull(sql_field(result, row, "Position"), NULL, 10));
    mysql_free_result(result);
    return end;
}

static bool is_true(struct sql_client *client, const char *sql)
{
    char *value = sql_client_value(client, "%s", sql);
    bool holds = strcmp(value, "1") == 0;
    free(value);
    return holds;
}

/* A group's members replicate by channels that the status leaves out, and MariaDB may hide all. */
static bool seems_a_replica(struct sql_client *client, bool is_read_only)
{
    if (client->is_mariadb)
        return (is_read_only && is_true(client, "SELECT @@gtid_slave_pos <> ''")) ||
               is_true(client, "SELECT VARIABLE_VALUE > 0 FROM information_schema.GLOBAL_STATUS "
                               "WHERE VARIABLE_NAME = 'SLAVES_RUNNING'");
    bool is_member = is_read_only && is_true(client, "SELECT @@group_replication_group_name <> ''");
    sql_client_forgive(client, ER_UNKNOWN_SYSTEM_VARIABLE);
    return is_member;
}

/* A server that was promoted may keep its channels, stopped. */
bool server_read_role(struct sql_client *client, struct server_role *role)
{
    *role = (struct server_role){.is_read_only = !is_true(client, "SELECT @@read_only IN ('0', 'OFF')")};
    MYSQL_RES *result =
        sql_client_query(client, client->is_mariadb ? "SHOW ALL SLAVES STATUS" : "SHOW REPLICA STATUS");
    bool is_hidden = client->is_mariadb && sql_client_forgive(client, ER_SPECIFIC_ACCESS_DENIED_ERROR);
    server_explain_denial(client, "REPLICATION CLIENT", "see whether the server is a replica");
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;)
        if (role->is_read_only || strcmp(sql_field(result, row, "_IO_Running"), "No") != 0 ||
            strcmp(sql_field(result, row, "_SQL_Running"), "No") != 0)
            *VECTOR_PUSH(role->upstreams) =
                (struct upstream){{text_copy(sql_field(result, row, "_Host")),
                                   (unsigned)strtoul(sql_field(result, row, "_Port"), NULL, 10)},
                                  (uint32_t)strtoul(sql_field(result, row, "_Server_Id"), NULL, 10)};
    mysql_free_result(result);
    role->is_replica = role->upstreams.count > 0 ||
                       ((is_hidden || !client->is_mariadb) && seems_a_replica(client, role->is_read_only));
    return !sql_client_failed(client);
}

void server_role_free(struct server_role *role)
{
    VECTOR_EACH (upstream, role->upstreams)
        free(upstream->address.name);
    VECTOR_FREE(role->upstreams);
}

char *server_read_account(struct sql_client *client)
{
    char *user = sql_client_value(client, "SELECT CURRENT_USER()");
    char *at = strrchr(user, '@');
    if (at != NULL)
        *at = '\0';
    char *name = sql_quote_text(user);
    char *host = sql_quote_text(at != NULL ? at + 1 : "%");
    char *account = text_format("%s@%s", name, host);
    free(host);
    free(name);
    free(user);
    return account;
}

void server_explain_denial(struct sql_client *client, const char *privilege, const char *purpose)
{
    if (!sql_client_forgive(client, ER_SPECIFIC_ACCESS_DENIED_ERROR))
        return;
    char *account = server_read_account(client);
    if (!sql_client_failed(client))
        error_set(client->error, ERROR_FATAL, "the user may not %s; on %s run: GRANT %s ON *.* TO %s;",
                  purpose, client->label, privilege, account);
    free(account);
}
