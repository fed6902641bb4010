#include "drivers/source/mysql/connection/url.h"

#include <strings.h>

#include "frontier/base/percent.h"
#include "frontier/base/timestamp.h"
#include "frontier/base/units.h"

#define FORM "write it as mysql://USER@HOST:PORT/DATABASE, with %%XX for any @ / ? or %% in a part"
#define CONNECT_TIMEOUT_NS (10 * SECOND)

static bool refuse(struct error *error, const char *fault)
{
    return error_set(error, ERROR_USAGE, "the URL of a MySQL source %s; " FORM, fault);
}

static bool decode(const char *text, char **part, struct error *error)
{
    struct buffer plain = {0};
    bool is_sound = percent_decode(text, &plain) && strlen(buffer_text(&plain)) == plain.length;
    free(*part);
    *part = buffer_text(&plain);
    return is_sound || refuse(error, "has a % that is no escape");
}

/* Ends the text at this character, and returns what followed, or NULL. */
static char *cut_at(char *character)
{
    if (character == NULL)
        return NULL;
    *character = '\0';
    return character + 1;
}

static bool parse_host(struct mysql_host *host, char *text, struct error *error)
{
    char *rest = text[0] == '[' ? cut_at(strchr(++text, ']')) : text;
    if (rest == NULL || (rest != text && rest[0] != '\0' && rest[0] != ':'))
        return refuse(error, "has a malformed address in brackets");
    char *port = cut_at(strchr(rest, ':'));
    uint64_t number = 0;
    if (port != NULL && !parse_count(port, 1, UINT16_MAX, &number))
        return refuse(error, "has a port that is no number from 1 to 65535");
    host->port = (unsigned)number;
    return text[0] == '\0' || decode(text, &host->name, error);
}

bool ssl_mode_parse(const char *text, enum ssl_mode *mode)
{
    static const char *const names[] = {"disabled", "preferred", "required", "verify_ca", "verify_identity"};
    for (*mode = 0; *mode < COUNT_OF(names); ++*mode)
        if (strcasecmp(text, names[*mode]) == 0)
            return true;
    return false;
}

static bool parse_timeout(struct mysql_url *self, const char *value, struct error *error)
{
    uint64_t seconds = 0;
    if (parse_count(value, 1, INT32_MAX, &seconds))
        self->connect_timeout_ns = (int64_t)seconds * SECOND;
    return seconds > 0 ||
           (parse_duration(value, &self->connect_timeout_ns) && self->connect_timeout_ns > 0) ||
           error_set(error, ERROR_USAGE, "connect-timeout must be a duration, such as 10s");
}

static bool parse_setting(struct mysql_url *self, char *name, struct error *error)
{
    const struct {
        const char *name;
        char **value;
    } texts[] = {{"user", &self->user},      {"password", &self->password},
                 {"socket", &self->socket},  {"defaults-file", &self->option_file},
                 {"ssl-ca", &self->ssl_ca},  {"ssl-cert", &self->ssl_cert},
                 {"ssl-key", &self->ssl_key}};
    const char *value = cut_at(strchr(name, '='));
    for (char *at = name; (at = strchr(at, '_')) != NULL;)
        *at = '-';
    for (size_t index = 0; value != NULL && index < COUNT_OF(texts); index++)
        if (strcmp(name, texts[index].name) == 0)
            return decode(value, texts[index].value, error);
    if (value != NULL && strcmp(name, "ssl-mode") == 0)
        return (self->has_ssl_mode = ssl_mode_parse(value, &self->ssl_mode)) ||
               error_set(error, ERROR_USAGE, "ssl-mode must be " SSL_MODES);
    if (value != NULL && strcmp(name, "connect-timeout") == 0)
        return parse_timeout(self, value, error);
    return error_set(error, ERROR_USAGE,
                     "the URL of a MySQL source has an unknown setting; it takes user, password, socket, "
                     "defaults-file, connect-timeout, ssl-mode, ssl-ca, ssl-cert and ssl-key, each as "
                     "NAME=VALUE");
}

static bool parse_settings(struct mysql_url *self, char *settings, struct error *error)
{
    for (char *setting; (setting = strsep(&settings, "&")) != NULL;)
        if (setting[0] != '\0' && !parse_setting(self, setting, error))
            return false;
    return true;
}

static bool parse_parts(struct mysql_url *self, char *authority, struct error *error)
{
    char *settings = cut_at(strchr(authority, '?'));
    char *database = cut_at(strchr(authority, '/'));
    char *hosts = cut_at(strrchr(authority, '@'));
    char *password = hosts != NULL ? cut_at(strchr(authority, ':')) : NULL;
    if (database == NULL || database[0] == '\0' || strpbrk(database, "/@") != NULL)
        return refuse(error, "must end in the name of a database");
    if ((hosts != NULL && authority[0] != '\0' && !decode(authority, &self->user, error)) ||
        (password != NULL && !decode(password, &self->password, error)) ||
        !decode(database, &self->database, error))
        return false;
    hosts = hosts != NULL ? hosts : authority;
    for (char *host; (host = strsep(&hosts, ",")) != NULL;)
        if (!parse_host(VECTOR_PUSH(self->hosts), host, error))
            return false;
    return parse_settings(self, settings, error);
}

bool mysql_url_parse(struct mysql_url *self, const char *text, struct error *error)
{
    *self = (struct mysql_url){.connect_timeout_ns = CONNECT_TIMEOUT_NS};
    char *copy = text_copy(strstr(text, "://") + strlen("://"));
    bool is_sound = parse_parts(self, copy, error);
    free(copy);
    return is_sound;
}

void mysql_url_free(struct mysql_url *self)
{
    char *texts[] = {self->user,        self->password, self->database, self->socket,
                     self->option_file, self->ssl_ca,   self->ssl_cert, self->ssl_key};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    VECTOR_EACH (host, self->hosts)
        free(host->name);
    VECTOR_FREE(self->hosts);
    *self = (struct mysql_url){0};
}
