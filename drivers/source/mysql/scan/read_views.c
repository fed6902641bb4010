#include "drivers/source/mysql/scan/read_views.h"

#include <inttypes.h>
#include <mysqld_error.h>

#include "drivers/source/mysql/values/scanned_row.h"

#define TRIES_FOR_ONE_STATE 20
#define LOCK_TIMEOUT_S 30

static void keep_lanes(struct read_views *self, unsigned count)
{
    while (self->lane_count > count)
        sql_client_close(&self->lanes[--self->lane_count]);
}

static void begin_lanes(struct read_views *self)
{
    for (unsigned lane = 0; lane < self->lane_count; lane++)
        sql_client_run(&self->lanes[lane], "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
}

/* A commit is logged, then visible, and only then executed. In between, its GTID is owned. */
static void try_on_mysql(struct read_views *self, struct sql_client *client, const struct gtid_set *given)
{
    server_await_executed(client, given, &self->shown);
    begin_lanes(self);
    char *owned = sql_client_value(client, "SELECT @@global.gtid_owned");
    server_read_executed(client, &self->limit);
    self->offset = owned[0] != '\0' ? server_read_log_end(client) : (struct log_offset){0};
    self->is_exact = owned[0] == '\0' && gtid_set_covers(&self->shown, &self->limit);
    free(owned);
}

/* `file` is replaced by its name as SQL. */
static struct log_offset read_snapshot_offset(struct sql_client *lane, char **file)
{
    struct log_offset place = {0};
    MYSQL_RES *result = sql_client_query(lane, "SHOW STATUS LIKE 'binlog_snapshot_%%'");
    for (MYSQL_ROW row; (row = sql_next_row(result)) != NULL;)
        if (strcasestr(row[0], "file") != NULL) {
            place.file = log_offset_of(slice_of(row[1], strlen(row[1])), 0).file;
            free(*file);
            *file = sql_quote_text(row[1]);
        } else {
            place.offset = strtoull(row[1], NULL, 10);
        }
    mysql_free_result(result);
    return place;
}

/* The server reads through a log file to find an offset's GTIDs, so that is spared if nothing has followed.
 */
static void try_on_mariadb(struct read_views *self, struct sql_client *client)
{
    char *file = text_copy("''");
    begin_lanes(self);
    server_read_executed(client, &self->limit);
    struct log_offset last = read_snapshot_offset(&self->lanes[self->lane_count - 1], &file);
    struct log_offset first = read_snapshot_offset(self->lanes, &file);
    self->is_exact = !log_offset_less(first, last);
    if (log_offset_less(first, server_read_log_end(client))) {
        char *gtids = sql_client_value(client, "SELECT IFNULL(BINLOG_GTID_POS(%s, %" PRIu64 "), '?')", file,
                                       first.offset);
        gtid_set_free(&self->shown);
        if (!gtid_set_parse(&self->shown, gtids, true))
            error_set(client->error, ERROR_TRANSIENT, "%s has purged the log of a new snapshot",
                      client->label);
        free(gtids);
    } else {
        gtid_set_assign(&self->shown, &self->limit);
    }
    if (self->is_exact)
        gtid_set_assign(&self->limit, &self->shown);
    free(file);
}

static void try_once(struct read_views *self, struct sql_client *client, const struct gtid_set *given)
{
    if (!client->is_mariadb) {
        try_on_mysql(self, client, given);
        return;
    }
    do
        try_on_mariadb(self, client);
    while (!gtid_set_covers(&self->shown, given) && sql_client_pause(client, MILLISECOND));
}

/* A read lock gives way to writers while it waits, and holds them only once it has the table. */
static bool lock_table(struct sql_client *client, const struct table_name *table)
{
    static const unsigned refusals[] = {ER_LOCK_WAIT_TIMEOUT,     ER_LOCK_DEADLOCK,
                                        ER_DBACCESS_DENIED_ERROR, ER_TABLEACCESS_DENIED_ERROR,
                                        ER_NO_SUCH_TABLE,         ER_BAD_DB_ERROR};
    char *name = sql_quote_table(table->database, table->name);
    bool is_locked = sql_client_run(client, "LOCK TABLES %s READ", name);
    for (size_t index = 0; index < COUNT_OF(refusals); index++)
        sql_client_forgive(client, refusals[index]);
    free(name);
    return is_locked;
}

bool read_views_open(struct read_views *self, struct sql_client *client, struct view_wish wish)
{
    *self = (struct read_views){0};
    unsigned lanes = wish.quiet_table != NULL && client->is_mariadb ? 1 : wish.lanes;
    for (; self->lane_count < lanes; self->lane_count++) {
        struct sql_client *lane = &self->lanes[self->lane_count];
        *lane = sql_client_of(client->url, client->wait.host, client->error);
        sql_client_join(lane, client);
        sql_client_run(lane, SCAN_SETTINGS_SQL ", lock_wait_timeout = %d", LOCK_TIMEOUT_S);
        sql_client_run(lane, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    }
    bool is_locked = wish.quiet_table != NULL && !client->is_mariadb && lock_table(client, wish.quiet_table);
    try_once(self, client, wish.given);
    if (is_locked)
        sql_client_run(client, "UNLOCK TABLES");
    for (unsigned tries = 1; wish.wants_one_state && !self->is_exact && tries <= TRIES_FOR_ONE_STATE;
         tries++) {
        keep_lanes(self, tries == TRIES_FOR_ONE_STATE ? 1 : lanes);
        try_once(self, client, wish.given);
    }
    return !sql_client_failed(client);
}

void read_views_close(struct read_views *self)
{
    keep_lanes(self, 0);
    gtid_set_free(&self->shown);
    gtid_set_free(&self->limit);
}
