#include "drivers/source/mysql/connection/client.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <sys/socket.h>

#include "drivers/system/clock.h"

#define PATIENCE_NS (120 * SECOND)
/* Whatever the server's defaults and the option files say. */
#define SETTINGS_SQL                                                                                     \
    "SET NAMES utf8mb4, sql_mode = '', autocommit = 1, sql_big_selects = 1, sql_quote_show_create = 1, " \
    "sql_select_limit = 18446744073709551615, wait_timeout = 2147483, net_write_timeout = 600, "         \
    "lock_wait_timeout = 1, time_zone = '+00:00', "
#define MYSQL_SETTINGS_SQL "max_execution_time = 0"
#define MARIADB_SETTINGS_SQL \
    "max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0"
#define MYSQL_VERSION_MIN 80022
#define MARIADB_VERSION_MIN 100509

struct sql_client sql_client_of(const struct mysql_url *url, struct source_host *host, struct error *error)
{
    return (struct sql_client){
        .url = url, .wait = {.host = host, .patience_ns = PATIENCE_NS}, .error = error};
}

static char *label_of(const struct mysql_host *address)
{
    if (address->name == NULL)
        return text_copy("the local MySQL server");
    return address->port != 0 ? text_format("%s:%u", address->name, address->port) : text_copy(address->name);
}

static void identify(struct sql_client *self)
{
    MYSQL_RES *result = sql_client_query(self, "SELECT @@server_id, %s",
                                         self->is_mariadb ? "CONCAT(@@hostname, @@port)" : "@@server_uuid");
    MYSQL_ROW row = sql_next_row(result);
    if (row != NULL && row[0] != NULL && row[1] != NULL) {
        self->server_id = (uint32_t)strtoul(row[0], NULL, 10);
        self->identity = bytes_hash(row[1], strlen(row[1]), self->server_id);
    }
    mysql_free_result(result);
}

bool sql_client_connect(struct sql_client *self, const struct mysql_host *address)
{
    sql_client_close(self);
    self->address = address;
    self->label = label_of(address);
    self->code = 0;
    if (sql_client_failed(self) ||
        (self->handle = mysql_log_in(self->url, address, self->label, self->wait.host, self->error)) == NULL)
        return false;
    self->is_mariadb = mariadb_connection(self->handle);
    self->version = mysql_get_server_version(self->handle);
    if (self->version < (self->is_mariadb ? MARIADB_VERSION_MIN : MYSQL_VERSION_MIN))
        return error_set(self->error, ERROR_FATAL,
                         "%s has version %s; upgrade it to MySQL 8.0.22, MariaDB 10.5.9 or later",
                         self->label, mysql_get_server_info(self->handle));
    sql_client_run(self, SETTINGS_SQL "%s", self->is_mariadb ? MARIADB_SETTINGS_SQL : MYSQL_SETTINGS_SQL);
    identify(self);
    return !sql_client_failed(self);
}

bool sql_client_join(struct sql_client *self, const struct sql_client *other)
{
    return sql_client_connect(self, other->address) &&
           (self->identity == other->identity ||
            error_set(self->error, ERROR_TRANSIENT,
                      "%s now leads to another server; if it balances connections, list the servers in the "
                      "URL instead",
                      self->label));
}

void sql_client_close(struct sql_client *self)
{
    library_wait_set(NULL);
    mysql_close(self->handle);
    free(self->label);
    self->handle = NULL;
    self->label = NULL;
}

static enum error_kind kind_of(unsigned code)
{
    switch (code) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
        return ERROR_FATAL;
    case ER_SERVER_SHUTDOWN:
    case ER_QUERY_INTERRUPTED:
    case ER_CONNECTION_KILLED:
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
        return ERROR_TRANSIENT;
    default:
        return code >= CR_MIN_ERROR && code <= CR_MAX_ERROR ? ERROR_TRANSIENT : ERROR_REPEATABLE;
    }
}

bool sql_client_fail(struct sql_client *self)
{
    if (sql_client_failed(self))
        return false;
    self->code = mysql_errno(self->handle);
    if (self->wait.has_timed_out)
        return error_set(self->error, ERROR_TRANSIENT, "%s has stopped answering", self->label);
    return error_set(self->error, kind_of(self->code), "%s: %s", self->label, mysql_error(self->handle));
}

bool sql_client_forgive(struct sql_client *self, unsigned code)
{
    if (!sql_client_failed(self) || self->code != code)
        return false;
    self->error->kind = ERROR_NONE;
    self->code = 0;
    return true;
}

bool sql_client_pause(struct sql_client *self, int64_t duration_ns)
{
    if (sql_client_failed(self))
        return false;
    clock_sleep_ns(duration_ns);
    return self->wait.host->keep_waiting(self->wait.host) ||
           error_set(self->error, ERROR_TRANSIENT, "the wait for %s was given up", self->label);
}

static bool send_statement(struct sql_client *self, const char *sql)
{
    if (sql_client_failed(self))
        return false;
    library_wait_set(&self->wait);
    self->wait.has_timed_out = false;
    return mysql_real_query(self->handle, sql, strlen(sql)) == 0 || sql_client_fail(self);
}

__attribute__((format(printf, 2, 0))) static MYSQL_RES *query(struct sql_client *self, const char *format,
                                                              va_list arguments)
{
    char *sql = text_vformat(format, arguments);
    bool has_rows = send_statement(self, sql) && mysql_field_count(self->handle) > 0;
    MYSQL_RES *result = has_rows ? mysql_store_result(self->handle) : NULL;
    if (has_rows && result == NULL)
        sql_client_fail(self);
    free(sql);
    return result;
}

bool sql_client_run(struct sql_client *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mysql_free_result(query(self, format, arguments));
    va_end(arguments);
    return !sql_client_failed(self);
}

MYSQL_RES *sql_client_query(struct sql_client *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    MYSQL_RES *result = query(self, format, arguments);
    va_end(arguments);
    return result;
}

char *sql_client_value(struct sql_client *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    MYSQL_RES *result = query(self, format, arguments);
    va_end(arguments);
    MYSQL_ROW row = sql_next_row(result);
    char *value = text_copy(row != NULL && row[0] != NULL ? row[0] : "");
    mysql_free_result(result);
    return value;
}

MYSQL_RES *sql_client_stream(struct sql_client *self, const char *sql)
{
    MYSQL_RES *result = send_statement(self, sql) ? mysql_use_result(self->handle) : NULL;
    if (result == NULL)
        sql_client_fail(self);
    return result;
}

bool sql_client_end_stream(struct sql_client *self, MYSQL_RES *result)
{
    if (result != NULL && !mysql_eof(result))
        shutdown(mysql_get_socket(self->handle), SHUT_RDWR);
    else if (result != NULL && mysql_errno(self->handle) != 0)
        sql_client_fail(self);
    mysql_free_result(result);
    return !sql_client_failed(self);
}

MYSQL_ROW sql_next_row(MYSQL_RES *result)
{
    return result != NULL ? mysql_fetch_row(result) : NULL;
}

const char *sql_field(MYSQL_RES *result, MYSQL_ROW row, const char *ending)
{
    for (unsigned index = 0; row != NULL && index < mysql_num_fields(result); index++) {
        const char *name = mysql_fetch_field_direct(result, index)->name;
        if (strlen(name) >= strlen(ending) && strcmp(name + strlen(name) - strlen(ending), ending) == 0)
            return row[index] != NULL ? row[index] : "";
    }
    return "";
}

/* The first of the characters that are doubled is the quote. */
static void append_quoted(struct buffer *sql, const char *text, const char *doubled)
{
    buffer_append(sql, doubled, 1);
    for (; *text != '\0'; text++) {
        buffer_append(sql, text, 1);
        if (strchr(doubled, *text) != NULL)
            buffer_append(sql, text, 1);
    }
    buffer_append(sql, doubled, 1);
}

char *sql_quote_text(const char *text)
{
    struct buffer sql = {0};
    append_quoted(&sql, text, "'\\");
    return buffer_text(&sql);
}

char *sql_quote_name(const char *name)
{
    struct buffer sql = {0};
    append_quoted(&sql, name, "`");
    return buffer_text(&sql);
}

char *sql_quote_table(const char *database, const char *name)
{
    struct buffer sql = {0};
    append_quoted(&sql, database, "`");
    buffer_append_byte(&sql, '.');
    append_quoted(&sql, name, "`");
    return buffer_text(&sql);
}

void host_tell(struct source_host *host, bool warning, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    if (host->notice != NULL)
        host->notice(host, warning, text);
    free(text);
}

bool sql_client_gather(struct sql_client *self, const char *sql, struct buffer *answer, struct error *error)
{
    MYSQL_RES *result = sql_client_query(self, "%s", sql);
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;)
        buffer_append(answer, row[0], mysql_fetch_lengths(result)[0]);
    mysql_free_result(result);
    if (sql_client_failed(self) && error != self->error)
        *error = *self->error;
    return !sql_client_failed(self);
}
