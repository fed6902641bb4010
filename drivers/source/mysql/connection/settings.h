/* The server's settings that a feed depends on. */
#pragma once

#include "drivers/source/mysql/connection/server.h"

struct server_settings {
    bool logs_cascades;
    bool folds_names;       /* of tables and databases, to lower case */
    char *logged_databases; /* binlog_do_db, with commas; empty for all */
    char *ignored_databases;
};

/* Fails with a line for each setting that is unfit, and the statement that mends it. Free it either way. */
bool server_settings_check(struct server_settings *self, struct sql_client *client);
void server_settings_free(struct server_settings *self);
bool server_settings_log_database(const struct server_settings *self, const char *database);

/* Says in notices what would turn a stop, a crash or a failover into a gap. */
void server_settings_advise(struct sql_client *client);
