#include "drivers/source/mysql/session/checks.h"

#include "drivers/source/mysql/catalog/admission.h"
#include "drivers/source/mysql/session/context.h"

static void stay_silent(struct source_host *host, bool warning, const char *text)
{
    (void)host, (void)warning, (void)text;
}

static bool check_log(struct mysql_context *context, const struct comparison *comparison)
{
    const struct source_start *start = context->start;
    gtid_set_assign(&context->log.place.executed, &comparison->live.shown);
    return transactions_open(&context->log) &&
           (start->catalog.length > 0 || start->has_gap ||
            source_check_bounds(&start->settings, server_read_time(&context->client), context->client.error));
}

bool mysql_source_check(const char *url, const struct source_start *start, struct source_host *host,
                        struct error *error)
{
    struct mysql_context *context = NEW(struct mysql_context);
    struct comparison comparison = {0};
    struct source_host silent = {.notice = stay_silent};
    bool is_sound =
        mysql_context_load(context, url, start, host, error) && mysql_context_connect(context, false);
    log_place_free(&context->log.place);
    if (!start->needs_every_table) /* a session follows, which says it all again */
        context->catalog.host = &silent;
    is_sound = is_sound && mysql_context_read_tables(context, &comparison) &&
               mysql_catalog_admit(&context->catalog, &comparison, start) && check_log(context, &comparison);
    comparison_free(&comparison);
    mysql_context_free(context);
    free(context);
    return is_sound && error->kind == ERROR_NONE;
}

bool mysql_source_look_up(const char *url, const struct source_start *start, const struct text_list *names,
                          struct source_host *host, struct text_list *topics, struct error *error)
{
    struct source_start asking = *start;
    asking.settings.tables = *names;
    asking.settings.excluded = (struct text_list){0};
    struct mysql_context *context = NEW(struct mysql_context);
    struct comparison comparison = {0};
    bool is_sound =
        mysql_context_load(context, url, &asking, host, error) && mysql_context_connect(context, false);
    log_place_free(&context->log.place);
    if (is_sound && mysql_context_read_tables(context, &comparison)) {
        VECTOR_EACH (table, comparison.live.tables)
            mysql_catalog_enter(&context->catalog, table->name);
        VECTOR_EACH (name, *names) {
            const struct mysql_table *table = mysql_catalog_find_written(&context->catalog, *name);
            text_list_add(topics, table != NULL ? table->layout.topic : "");
        }
    }
    comparison_free(&comparison);
    mysql_context_free(context);
    free(context);
    return error->kind == ERROR_NONE;
}

static void advise_on_fit_server(struct sql_client *client, const struct server_settings *settings,
                                 const struct server_role *role)
{
    struct source_host *host = client->wait.host;
    server_settings_advise(client);
    if (settings->logged_databases[0] != '\0' || settings->ignored_databases[0] != '\0')
        host_tell(host, true,
                  "%s filters its log, so DDL is missed if its session uses a database that is left out; "
                  "remove binlog_do_db and binlog_ignore_db",
                  client->label);
    if (role->is_replica)
        host_tell(host, role->upstreams.count == 0, "%s is a replica%s", client->label,
                  role->upstreams.count > 0
                      ? ""
                      : ", and does not show its primary, so RESOLVED moves only with its commits");
}

static void advise_on(struct sql_client *client, const struct mysql_host *address)
{
    struct server_role role = {0};
    struct server_settings settings = {0};
    client->error->kind = ERROR_NONE;
    if (sql_client_connect(client, address) && server_settings_check(&settings, client) &&
        server_read_role(client, &role))
        advise_on_fit_server(client, &settings, &role);
    else
        host_tell(client->wait.host, true, "a failover to %s could not be followed: %s", client->label,
                  client->error->text);
    server_settings_free(&settings);
    server_role_free(&role);
}

void mysql_source_advise(const char *url, const struct source_start *start, struct source_host *host)
{
    (void)start;
    struct mysql_url parsed;
    struct error *error = NEW(struct error);
    struct sql_client client = sql_client_of(&parsed, host, error);
    if (mysql_url_parse(&parsed, url, error))
        VECTOR_EACH (address, parsed.hosts)
            advise_on(&client, address);
    sql_client_close(&client);
    mysql_url_free(&parsed);
    free(error);
}
