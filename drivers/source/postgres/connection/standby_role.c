#include "drivers/source/postgres/connection/standby_role.h"

#include <strings.h>

#define SEPARATORS " \t\n\r\f\v,)"

/* The setting is a list of names, which may be in parentheses after FIRST, ANY or a number. The server has
 * checked its syntax. Returns what follows the name. */
static const char *take_name(const char *at, struct buffer *name)
{
    name->length = 0;
    if (*at != '"') {
        size_t length = strcspn(at, SEPARATORS "(");
        buffer_append(name, at, length);
        return at + length;
    }
    for (at++; *at != '\0'; at++) {
        if (*at == '"' && *++at != '"')
            break;
        buffer_append_byte(name, (uint8_t)*at);
    }
    return at;
}

enum match {
    MATCH_NONE,
    MATCH_NAME,
    MATCH_WILDCARD,
};

static enum match match_setting(const char *at, const char *application)
{
    enum match match = MATCH_NONE;
    struct buffer name = {0};
    while (*(at += strspn(at, SEPARATORS)) != '\0') {
        if (*at == '(') {
            match = MATCH_NONE;
            at++;
            continue;
        }
        at = take_name(at, &name);
        if (strcmp(buffer_text(&name), "*") == 0)
            match = MATCH_WILDCARD;
        else if (match == MATCH_NONE && strcasecmp(buffer_text(&name), application) == 0)
            match = MATCH_NAME;
    }
    buffer_free(&name);
    return match;
}

/* NULL if the setting does not match the feed; otherwise to be freed. */
static char *describe_danger(const struct database *database, const char *setting)
{
    const char *application = PQparameterStatus(database->catalog, "application_name");
    enum match match = match_setting(setting, application != NULL ? application : "");
    if (match == MATCH_NONE)
        return NULL;
    return text_format(
        "synchronous_standby_names is '%s', so the server takes the feed for a synchronous standby, and can "
        "acknowledge a commit that no replica has; %s",
        setting,
        match == MATCH_WILDCARD ? "name the real standbys in place of *, as in ALTER SYSTEM SET "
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
