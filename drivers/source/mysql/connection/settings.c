#include "drivers/source/mysql/connection/settings.h"

#include <strings.h>

#include "frontier/base/units.h"

#define VARIABLES_SQL                                                                                 \
    "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', "  \
    "'binlog_row_metadata', 'gtid_mode', 'log_slave_updates', 'log_replica_updates', 'sync_binlog', " \
    "'innodb_native_foreign_keys', 'lower_case_table_names', 'binlog_expire_logs_seconds', "          \
    "'gtid_strict_mode')"
#define GTID_MODE_SQL                                                                               \
    "SET PERSIST enforce_gtid_consistency = ON; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL " \
    "gtid_mode = ON_PERMISSIVE; SET PERSIST gtid_mode = ON;"
#define SHORT_RETENTION_NS (24 * 3600 * SECOND)

/* "" if the server has no such variable. */
static const char *value_of(MYSQL_RES *variables, const char *name)
{
    if (variables != NULL)
        mysql_data_seek(variables, 0);
    for (MYSQL_ROW row; (row = sql_next_row(variables)) != NULL;)
        if (strcasecmp(row[0], name) == 0 && row[1] != NULL)
            return row[1];
    return "";
}

static bool is(MYSQL_RES *variables, const char *name, const char *value)
{
    return strcasecmp(value_of(variables, name), value) == 0;
}

static bool logs_replicated(MYSQL_RES *variables)
{
    return is(variables, "log_replica_updates", "ON") || is(variables, "log_slave_updates", "ON");
}

static void find_faults(const struct sql_client *client, MYSQL_RES *variables, bool is_replica,
                        struct buffer *faults)
{
    static const char *const needs[][2] = {
        {"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"}};
    if (!is(variables, "log_bin", "ON"))
        buffer_printf(faults, "%s keeps no binary log; put log_bin in its option file, and restart it\n",
                      client->label);
    for (size_t index = 0; index < COUNT_OF(needs); index++)
        if (!is(variables, needs[index][0], needs[index][1]))
            buffer_printf(faults, "%s has %s = %s; %srun: SET %s %s = %s;\n", client->label, needs[index][0],
                          value_of(variables, needs[index][0]),
                          client->is_mariadb ? "change that in its option file, and " : "",
                          client->is_mariadb ? "GLOBAL" : "PERSIST", needs[index][0], needs[index][1]);
    if (!client->is_mariadb && !is(variables, "gtid_mode", "ON"))
        buffer_printf(faults,
                      "%s has gtid_mode = %s; take each of these steps that is still ahead on all servers of "
                      "its cluster before the next: " GTID_MODE_SQL "\n",
                      client->label, value_of(variables, "gtid_mode"));
    if (is_replica && !logs_replicated(variables))
        buffer_printf(faults,
                      "%s is a replica, and does not log what it applies; put log_%s_updates in its option "
                      "file, and restart it\n",
                      client->label, client->is_mariadb ? "slave" : "replica");
}

bool server_settings_check(struct server_settings *self, struct sql_client *client)
{
    struct server_role role;
    struct buffer faults = {0};
    server_read_role(client, &role);
    MYSQL_RES *variables = sql_client_query(client, VARIABLES_SQL);
    MYSQL_RES *status = server_read_log_status(client);
    MYSQL_ROW row = sql_next_row(status);
    *self = (struct server_settings){.logs_cascades = is(variables, "innodb_native_foreign_keys", "OFF"),
                                     .folds_names = !is(variables, "lower_case_table_names", "0"),
                                     .logged_databases = text_copy(sql_field(status, row, "Do_DB")),
                                     .ignored_databases = text_copy(sql_field(status, row, "Ignore_DB"))};
    if (!sql_client_failed(client))
        find_faults(client, variables, role.is_replica, &faults);
    if (faults.length > 0)
        error_set(client->error, ERROR_FATAL, "%.*s", (int)faults.length - 1, buffer_text(&faults));
    buffer_free(&faults);
    mysql_free_result(status);
    mysql_free_result(variables);
    server_role_free(&role);
    return !sql_client_failed(client);
}

void server_settings_free(struct server_settings *self)
{
    free(self->logged_databases);
    free(self->ignored_databases);
    *self = (struct server_settings){0};
}

static bool lists(const char *list, const char *name)
{
    for (const char *at = list; *at != '\0'; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (length == strlen(name) && memcmp(at, name, length) == 0)
            return true;
        at += length;
    }
    return false;
}

bool server_settings_log_database(const struct server_settings *self, const char *database)
{
    return self->logged_databases[0] != '\0' ? lists(self->logged_databases, database)
                                             : !lists(self->ignored_databases, database);
}

void server_settings_advise(struct sql_client *client)
{
    struct source_host *host = client->wait.host;
    MYSQL_RES *variables = sql_client_query(client, VARIABLES_SQL);
    if (variables == NULL)
        return;
    uint32_t seconds = (uint32_t)strtoul(value_of(variables, "binlog_expire_logs_seconds"), NULL, 10);
    char duration[UNITS_TEXT_SIZE];
    if (seconds > 0)
        host_tell(
            host, seconds * SECOND < SHORT_RETENTION_NS,
            "%s keeps its log for %s (binlog_expire_logs_seconds); a feed that stops for longer has a gap",
            client->label, format_duration(seconds * SECOND, duration));
    if (!is(variables, "sync_binlog", "1"))
        host_tell(host, true,
                  "%s can lose published commits if its machine crashes, which is a gap; run: SET GLOBAL "
                  "sync_binlog = 1;",
                  client->label);
    if (!logs_replicated(variables))
        host_tell(host, true,
                  "%s would not log what it applies as a replica, so a failover to it is a gap; put "
                  "log_%s_updates in its option file",
                  client->label, client->is_mariadb ? "slave" : "replica");
    if (is(variables, "gtid_strict_mode", "OFF"))
        host_tell(host, true,
                  "%s lets GTIDs go out of order, after which a failover may be a gap; run: SET GLOBAL "
                  "gtid_strict_mode = ON;",
                  client->label);
    mysql_free_result(variables);
}
