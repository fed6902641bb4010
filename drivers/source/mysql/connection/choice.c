#include "drivers/source/mysql/connection/choice.h"

/* From the least to the most telling. */
enum fitness {
    SERVER_UNREACHED,
    SERVER_FOREIGN, /* it has nothing of the feed's */
    SERVER_BEHIND,  /* it may yet get what it lacks */
    SERVER_LACKING,
    SERVER_READABLE,
    SERVER_PRIMARY,
};

/* A domain's number alone does not show who wrote it. The state has each server's last. */
static bool state_has(const char *state, const struct binlog_gtid *gtid)
{
    char *prefix = text_format(",%u-%u-", gtid->domain, gtid->server_id);
    bool has = false;
    for (const char *at = state; !has && (at = strstr(at, prefix)) != NULL; at++)
        has = strtoull(at + strlen(prefix), NULL, 10) >= gtid->number;
    free(prefix);
    return has;
}

static enum fitness compare_domains(struct sql_client *client, const struct gtid_set *needed)
{
    char *state = sql_client_value(client, "SELECT CONCAT(',', @@gtid_binlog_state, ',', @@gtid_slave_pos)");
    bool has_all = true;
    VECTOR_EACH (origin, *needed) {
        struct binlog_gtid last = gtid_origin_last(origin);
        has_all &= state_has(state, &last);
    }
    free(state);
    return has_all ? SERVER_READABLE : SERVER_LACKING;
}

static enum fitness compare_uuids(struct sql_client *client, const struct gtid_set *needed)
{
    struct gtid_set set = {0};
    char *owned = sql_client_value(client, "SELECT CONCAT(@@global.gtid_owned, ',', @@server_uuid, ':0')");
    server_read_executed(client, &set);
    bool has_all = gtid_set_covers(&set, needed);
    bool has_any = false;
    gtid_set_parse(&set, owned, false);
    VECTOR_EACH (origin, *needed)
        has_any |= gtid_set_find(&set, &origin->name) != NULL;
    enum fitness fitness = has_all                         ? SERVER_READABLE
                           : gtid_set_covers(&set, needed) ? SERVER_BEHIND
                           : has_any                       ? SERVER_LACKING
                                                           : SERVER_FOREIGN;
    gtid_set_free(&set);
    free(owned);
    return fitness;
}

static void explain(struct sql_client *client, enum fitness fitness, const struct gtid_set *needed)
{
    struct gtid_set executed = {0};
    server_read_executed(client, &executed);
    char *has = gtid_set_format(&executed);
    char *read = gtid_set_format(needed);
    if (fitness == SERVER_BEHIND)
        error_set(client->error, ERROR_TRANSIENT,
                  "%s has yet to apply what the feed has read: it is at %.500s, and the feed at %.500s",
                  client->label, has, read);
    else if (fitness == SERVER_FOREIGN)
        error_set(client->error, ERROR_FATAL,
                  "%s has none of the transactions that the feed has read (%.500s), so it is of another "
                  "cluster; give the right URL, or " RESCAN_REMEDY,
                  client->label, read);
    else
        error_set(client->error, ERROR_GAP,
                  "%s is at GTIDs \"%.500s\", and the feed has read %.500s, so it was restored, reset, or "
                  "promoted while it was behind; " RESCAN_REMEDY,
                  client->label, has, read);
    free(read);
    free(has);
    gtid_set_free(&executed);
}

/* A server below SERVER_READABLE leaves an error. */
static enum fitness examine(struct sql_client *client, const struct mysql_host *address,
                            const struct gtid_set *needed)
{
    struct server_role role = {0};
    enum fitness fitness = SERVER_READABLE;
    if (sql_client_connect(client, address) && server_read_role(client, &role) && needed != NULL &&
        needed->count > 0)
        fitness = gtid_is_mariadb(&needed->items->name) != client->is_mariadb ? SERVER_FOREIGN
                  : client->is_mariadb ? compare_domains(client, needed)
                                       : compare_uuids(client, needed);
    bool is_primary = !role.is_read_only && !role.is_replica;
    if (fitness == SERVER_LACKING && (role.is_replica || (!is_primary && client->url->hosts.count > 1)))
        fitness = SERVER_BEHIND;
    server_role_free(&role);
    if (sql_client_failed(client))
        return SERVER_UNREACHED;
    if (fitness < SERVER_READABLE)
        explain(client, fitness, needed);
    return fitness == SERVER_READABLE && is_primary ? SERVER_PRIMARY : fitness;
}

bool choose_server(struct sql_client *client, const struct gtid_set *needed, enum error_kind if_foreign)
{
    struct error *error = client->error;
    struct error *trial_error = NEW(struct error);
    struct error *best_error = NEW(struct error);
    enum fitness best = SERVER_UNREACHED;
    bool has_lacking_primary = false;
    for (size_t index = 0; index < client->url->hosts.count && best != SERVER_PRIMARY; index++) {
        struct sql_client trial = sql_client_of(client->url, client->wait.host, trial_error);
        trial_error->kind = ERROR_NONE;
        enum fitness fitness = examine(&trial, &client->url->hosts.items[index], needed);
        has_lacking_primary |= fitness == SERVER_LACKING;
        if (index == 0 || fitness > best ||
            (best == SERVER_UNREACHED && trial_error->kind == ERROR_TRANSIENT)) {
            sql_client_close(client);
            *client = trial;
            *best_error = *trial_error;
            best = fitness;
        } else {
            sql_client_close(&trial);
        }
    }
    client->error = error;
    if (best < SERVER_READABLE)
        error_set(error, best == SERVER_FOREIGN ? if_foreign : best_error->kind, "%s", best_error->text);
    else if (best == SERVER_READABLE && has_lacking_primary)
        error_set(
            error, ERROR_GAP,
            "the primary lacks transactions that the feed has read, and that %s has, so it was promoted "
            "while it was behind; " RESCAN_REMEDY,
            client->label);
    free(best_error);
    free(trial_error);
    return !sql_client_failed(client);
}

bool another_primary_exists(const struct sql_client *client)
{
    struct error *error = NEW(struct error);
    struct sql_client trial = sql_client_of(client->url, client->wait.host, error);
    bool exists = false;
    for (size_t index = 0; index < client->url->hosts.count && !exists; index++) {
        error->kind = ERROR_NONE;
        exists = examine(&trial, &client->url->hosts.items[index], NULL) == SERVER_PRIMARY &&
                 trial.identity != client->identity;
    }
    sql_client_close(&trial);
    free(error);
    return exists;
}
