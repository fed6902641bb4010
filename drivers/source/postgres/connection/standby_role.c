#include "drivers/source/postgres/connection/standby_role.h"

#include "drivers/source/postgres/connection/standby_names.h"

/* NULL if the setting does not match the feed; otherwise to be freed. */
static char *describe_danger(const struct database *database, const char *setting)
{
    const char *application = PQparameterStatus(database->catalog, "application_name");
    struct standby_names standbys = standby_names_parse(setting);
    bool matches = standby_names_priority(&standbys, application != NULL ? application : "") != 0;
    bool has_wildcard = text_list_has(&standbys.names, "*");
    text_list_free(&standbys.names);
    if (!matches)
        return NULL;
    return text_format(
        "synchronous_standby_names is '%s', so the server takes the feed for a synchronous standby, and can "
        "acknowledge a commit that no replica has; %s",
        setting,
        has_wildcard ? "name the real standbys in place of *, as in ALTER SYSTEM SET "
                       "synchronous_standby_names = 'ANY 1 "
                       "(standby1, standby2)', and reload the server"
                     : "take the feed's name out of that setting, or give it another with "
                       "application_name=NAME in the URL");
}

bool standby_role_refuse(struct database *database)
{
    PGresult *result = database_query(database, database->catalog, "SHOW synchronous_standby_names");
    char *danger = result != NULL ? describe_danger(database, PQgetvalue(result, 0, 0)) : NULL;
    if (danger != NULL)
        error_set(database->error, ERROR_FATAL, "%s", danger);
    free(danger);
    PQclear(result);
    return !database_failed(database);
}

void standby_role_warn(const struct database *database, const char *setting, bool *has_warned)
{
    char *danger = describe_danger(database, setting);
    if (danger != NULL && !*has_warned)
        database_notice(database, true, "%s", danger);
    *has_warned = danger != NULL;
    free(danger);
}
