#include "drivers/source/mysql/session/context.h"

#include "drivers/source/mysql/connection/choice.h"
#include "drivers/source/mysql/log/witness.h"

static bool ask_server(struct charset_server *server, const char *sql, struct buffer *answer,
                       struct error *error)
{
    return sql_client_gather(&((struct mysql_context *)server)->client, sql, answer, error);
}

static bool load_state(struct mysql_context *self, struct error *error)
{
    const struct source_start *start = self->start;
    struct slice stored = buffer_slice(&start->catalog);
    if (!is_mysql_catalog(stored))
        return error_set(
            error, ERROR_FATAL,
            "this sink was begun from a source that is not MySQL; resume it with the same URL, or "
            "use an empty folder");
    if (!mysql_catalog_load(&self->catalog, stored) ||
        (!start->has_gap && start->token.length > 0 &&
         !log_place_load(&self->log.place, buffer_slice(&start->token), start->position)))
        return error_set(error, ERROR_FATAL, "this source's state is of a newer version; upgrade its relay");
    return true;
}

bool mysql_context_load(struct mysql_context *self, const char *url, const struct source_start *start,
                        struct source_host *host, struct error *error)
{
    *self = (struct mysql_context){.charset_server.ask = ask_server,
                                   .start = start,
                                   .client = sql_client_of(&self->url, host, error),
                                   .catalog = {.settings = &start->settings, .host = host, .error = error},
                                   .log.client = &self->client};
    if (!mysql_url_parse(&self->url, url, error) || (start->catalog.length > 0 && !load_state(self, error)))
        return false;
    if (self->catalog.home == NULL)
        self->catalog.home = text_copy(self->url.database);
    return true;
}

/* A wrong URL is mended by the right one, so it is no gap until the user asks to leave the old behind. */
static bool check_home(struct mysql_context *self)
{
    struct mysql_catalog *catalog = &self->catalog;
    const struct source_start *start = self->start;
    if (self->server.folds_names)
        name_fold(&self->url.database);
    if (strcmp(catalog->home, self->url.database) == 0)
        return true;
    if (mysql_context_has_history(self) && (start->change == NULL || !start->change->may_rescan))
        return error_set(catalog->error, start->settings.rescan ? ERROR_GAP : ERROR_FATAL,
                         "the feed began with the database %s; give that one's URL, or " RESCAN_REMEDY,
                         catalog->home);
    mysql_catalog_move_home(catalog, self->url.database);
    return true;
}

/* The place just after the newest transaction of which the sink has anything. */
static bool find_newest(struct mysql_context *self, struct log_place *newest)
{
    const struct source_start *start = self->start;
    self->log.replay_end = start->witness.digest != 0 ? start->witness.position + 1 : 0;
    return log_place_load(newest, buffer_slice(&start->token),
                          GREATER(start->position, self->log.replay_end)) ||
           error_set(self->client.error, ERROR_GAP, "the feed's position is incomplete; " RESCAN_REMEDY);
}

bool mysql_context_connect(struct mysql_context *self, bool continues)
{
    const struct source_start *start = self->start;
    struct sql_client *client = &self->client;
    struct log_place newest = {0};
    if (!continues || find_newest(self, &newest))
        choose_server(client, &newest.executed, start->settings.rescan ? ERROR_GAP : ERROR_FATAL);
    if (!sql_client_failed(client) && server_settings_check(&self->server, client) && check_home(self) &&
        continues && start->witness.digest != 0 && newest.last.gtid.number != 0)
        witness_prove(client, &newest.last, start->witness.digest);
    log_place_free(&newest);
    if (sql_client_failed(client))
        return false;
    self->charsets = charsets_create(&self->charset_server, client->is_mariadb);
    return table_choice_init(&self->catalog.choice, self->catalog.home, &start->settings, client->error);
}

bool mysql_context_read_tables(struct mysql_context *self, struct comparison *comparison)
{
    *comparison = (struct comparison){0};
    return live_tables_read(&comparison->live, &self->client, &self->catalog.choice, &self->server,
                            &self->log.place.executed);
}

void mysql_context_free(struct mysql_context *self)
{
    transactions_close(&self->log);
    mysql_catalog_free(&self->catalog);
    charsets_destroy(self->charsets);
    server_settings_free(&self->server);
    sql_client_close(&self->client);
    mysql_url_free(&self->url);
}
