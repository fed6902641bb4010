#include "drivers/client/uri.h"

#include <ctype.h>

#include "frontier/base/percent.h"

bool remote_setting_is_secret(const char *name)
{
    static const char *const marks[] = {"password",
                                        "passphrase",
                                        "secret",
                                        "key.pem",
                                        "token",
                                        "oauthbearer.config",
                                        "oauthbearer.extensions",
                                        "jaas",
                                        "private.key"};
    for (size_t index = 0; index < COUNT_OF(marks); index++)
        if (strcasestr(name, marks[index]) != NULL)
            return true;
    return false;
}

static bool add_setting(struct remote_uri *uri, const char *text, struct error *error)
{
    const char *previous = uri->settings.count > 0 ? uri->settings.items[uri->settings.count - 1].name : "";
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (length == 0 || text[length] != '=')
        return error_set(error, ERROR_USAGE,
                         "setting %zu of the sink is not NAME=VALUE; in a value, write & as %%26",
                         uri->settings.count + 1);
    struct buffer value = {0};
    bool is_decoded = percent_decode(text + length + 1, &value);
    struct remote_setting setting = {text_format("%.*s", (int)length, text), buffer_text(&value), NULL};
    setting.label = remote_setting_is_secret(previous) ? text_format("that follows %s", previous)
                                                       : text_copy(setting.name);
    bool is_repeated = remote_uri_setting(uri, setting.name) != NULL;
    *VECTOR_PUSH(uri->settings) = setting;
    if (is_repeated)
        return error_set(error, ERROR_USAGE, "the sink's setting %s is given twice; give it once",
                         setting.label);
    return (is_decoded && strlen(setting.value) == value.length) ||
           error_set(error, ERROR_USAGE, "the sink's setting %s has a stray %%; write it as %%25",
                     setting.label);
}

static void parse_name(struct remote_uri *uri, const char *text)
{
    const char *authority = strstr(text, "://") + strlen("://");
    const char *path = authority + strcspn(authority, "/?");
    const char *end = path + strcspn(path, "?");
    uri->authority = text_format("%.*s", (int)(path - authority), authority);
    path += *path == '/';
    while (end > path && end[-1] == '/')
        end--;
    uri->path = text_format("%.*s", (int)(end - path), path);
    uri->name = text_format("%.*s%s%s%s", (int)(authority - text), text, uri->authority,
                            end > path ? "/" : "", uri->path);
    for (char *letter = uri->name; *letter != ':'; letter++)
        *letter = (char)tolower((uint8_t)*letter);
}

bool remote_uri_parse(struct remote_uri *uri, const char *text, struct error *error)
{
    *uri = (struct remote_uri){0};
    parse_name(uri, text);
    bool valid = true;
    const char *mark = strchr(text, '?');
    char *query = text_copy(mark != NULL ? mark + 1 : "");
    for (char *rest = query, *item; valid && (item = strsep(&rest, "&")) != NULL;)
        valid = *item == '\0' || add_setting(uri, item, error);
    free(query);
    return valid;
}

void remote_uri_free(struct remote_uri *uri)
{
    VECTOR_EACH (setting, uri->settings) {
        free(setting->name);
        free(setting->value);
        free(setting->label);
    }
    VECTOR_FREE(uri->settings);
    free(uri->name);
    free(uri->authority);
    free(uri->path);
    *uri = (struct remote_uri){0};
}

const char *remote_uri_setting(const struct remote_uri *uri, const char *name)
{
    VECTOR_EACH (setting, uri->settings)
        if (strcmp(setting->name, name) == 0)
            return setting->value;
    return NULL;
}

char *remote_uri_redact(const char *text)
{
    struct buffer shown = {0};
    const char *item = text + strcspn(text, "?");
    buffer_append(&shown, text, (size_t)(item - text));
    for (size_t length; *item != '\0'; item += length) {
        length = 1 + strcspn(item + 1, "&");
        char *name = text_format("%.*s", (int)strcspn(item + 1, "=&") + 1, item);
        if (remote_setting_is_secret(name))
            buffer_printf(&shown, "%s=" REDACTED, name);
        else
            buffer_append(&shown, item, length);
        free(name);
    }
    return buffer_text(&shown);
}
