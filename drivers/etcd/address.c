#include "drivers/etcd/address.h"

#include <errno.h>
#include <stdio.h>

#include "frontier/base/percent.h"

#define DEFAULT_PORT "2379"
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_" DIGITS
#define IPV6_CHARACTERS "abcdefABCDEF:." DIGITS
#define PASSWORD_MAX 4096

static bool refuse(struct error *error, const char *fault)
{
    return error_set(
        error, ERROR_USAGE,
        "an etcd URL %s; write etcd://[USER:PASSWORD@]HOST:PORT[,HOST:PORT][/PREFIX][?NAME=VALUE], "
        "with any @, /, ?, & or %% in a password or a prefix percent-encoded",
        fault);
}

void secret_free(char *secret)
{
    if (secret != NULL)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

static bool decode_bytes(const char *text, struct buffer *bytes, struct error *error)
{
    return percent_decode(text, bytes) || refuse(error, "has a % without two hex digits");
}

static bool decode_text(const char *text, char **field, struct error *error)
{
    if (*field != NULL)
        return refuse(error, "gives a setting twice");
    struct buffer bytes = {0};
    bool decoded = decode_bytes(text, &bytes, error);
    *field = buffer_text(&bytes);
    return decoded && ((bytes.length > 0 && strlen(*field) == bytes.length) ||
                       refuse(error, "has a setting that is empty or holds %00"));
}

static bool parse_member(struct etcd_address *self, const char *text, struct error *error)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    int length = (int)strspn(host, bracketed ? IPV6_CHARACTERS : NAME_CHARACTERS);
    if (length == 0 || (bracketed && host[length] != ']'))
        return refuse(error, "lacks a host");
    const char *rest = host + length + bracketed;
    const char *port = *rest == '\0' ? DEFAULT_PORT : rest + 1;
    unsigned long number = strtoul(port, NULL, 10);
    if ((*rest != '\0' && *rest != ':') || port[strspn(port, DIGITS)] != '\0' || number == 0 ||
        number > UINT16_MAX)
        return refuse(error, "has a member that is not HOST:PORT");
    *VECTOR_PUSH(self->members) =
        (struct etcd_member){text_format("%.*s", length, host), text_copy(port),
                             text_format("%.*s:%s", (int)(rest - text), text, port)};
    return true;
}

bool etcd_address_add_member(struct etcd_address *self, const char *text)
{
    return parse_member(self, text, &(struct error){0});
}

static bool parse_authority(struct etcd_address *self, char *text, struct error *error)
{
    if (strchr(text, '@') != NULL) {
        char *password = strsep(&text, "@");
        const char *user = strsep(&password, ":");
        if (!decode_text(user, &self->user, error) ||
            (password != NULL && !decode_text(password, &self->password, error)))
            return false;
    }
    for (const char *member; (member = strsep(&text, ",")) != NULL;)
        if (!parse_member(self, member, error))
            return false;
    return true;
}

static bool parse_parameter(struct etcd_address *self, const char *name, const char *value,
                            struct error *error)
{
    const struct {
        const char *name;
        char **field;
    } texts[] = {
        {"user", &self->user},     {"password", &self->password}, {"password_file", &self->password_file},
        {"cacert", &self->cacert}, {"cert", &self->cert},         {"key", &self->key},
    };
    if (value == NULL)
        return refuse(error, "has a parameter without a value");
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        if (strcmp(name, texts[index].name) == 0)
            return decode_text(value, texts[index].field, error);
    if (strcmp(name, "prefix") == 0)
        return self->prefix.length == 0 ? decode_bytes(value, &self->prefix, error)
                                        : refuse(error, "gives its prefix twice");
    if (strcmp(name, "tls") != 0)
        return refuse(error, "takes only the parameters prefix, user, password, password_file, tls, cacert, "
                             "cert and key");
    self->tls = strcmp(value, "on") == 0;
    return self->tls || refuse(error, "takes tls=on, or no tls");
}

static bool parse(struct etcd_address *self, char *text, struct error *error)
{
    /* Otherwise a password with a / or a ? in it would be taken for a host and a prefix, and be shown. */
    const char *at = strrchr(text, '@');
    if (at != strchr(text, '@') || (at != NULL && at > text + strcspn(text, "/?")))
        return refuse(error, "has an @ that does not end its password");
    char *query = text;
    strsep(&query, "?");
    char *path = text + strcspn(text, "/");
    if (strcmp(path, "/") != 0 && !decode_bytes(path, &self->prefix, error))
        return false;
    *path = '\0';
    if (!parse_authority(self, text, error))
        return false;
    for (char *value; (value = strsep(&query, "&")) != NULL;) {
        const char *name = strsep(&value, "=");
        if ((*name != '\0' || value != NULL) && !parse_parameter(self, name, value, error))
            return false;
    }
    return self->password == NULL || self->password_file == NULL || refuse(error, "gives its password twice");
}

bool etcd_address_parse(struct etcd_address *self, const char *url, struct error *error)
{
    *self = (struct etcd_address){0};
    size_t length = strlen(url);
    char *text = text_copy(url);
    bool parsed = parse(self, text + strlen("etcd://"), error);
    explicit_bzero(text, length);
    free(text);
    return parsed;
}

bool etcd_address_read_password(struct etcd_address *self, struct error *error)
{
    char line[PASSWORD_MAX] = "";
    FILE *file = fopen(self->password_file, "re");
    bool was_read = file != NULL && fgets(line, sizeof line, file) != NULL;
    const char *fault = file == NULL || ferror(file) ? strerror(errno) : "it is empty";
    if (file != NULL)
        fclose(file);
    line[strcspn(line, "\r\n")] = '\0';
    self->password = text_copy(line);
    explicit_bzero(line, sizeof line);
    return was_read ||
           error_set(error, ERROR_FATAL,
                     "cannot read the password_file %s: %s; put etcd's password on its first line",
                     self->password_file, fault);
}

static void default_to(char **field, const char *variable)
{
    const char *value = getenv(variable);
    if (*field == NULL && value != NULL && *value != '\0')
        *field = text_copy(value);
}

bool etcd_address_complete(struct etcd_address *self, struct error *error)
{
    if (self->password_file != NULL && !etcd_address_read_password(self, error))
        return false;
    const char *login = getenv("ETCDCTL_USER");
    if (self->user == NULL && login != NULL && *login != '\0') {
        size_t length = strcspn(login, ":");
        self->user = text_format("%.*s", (int)length, login);
        if (self->password == NULL && login[length] == ':')
            self->password = text_copy(login + length + 1);
    }
    if (self->user != NULL)
        default_to(&self->password, "ETCDCTL_PASSWORD");
    default_to(&self->cacert, "ETCDCTL_CACERT");
    default_to(&self->cert, "ETCDCTL_CERT");
    default_to(&self->key, "ETCDCTL_KEY");
    self->tls |= self->cacert != NULL || self->cert != NULL;
    if ((self->user == NULL) != (self->password == NULL))
        return error_set(
            error, ERROR_FATAL,
            "etcd needs a user and a password together; give etcd://USER@HOST, and the password by "
            "?password_file=FILE, by ETCDCTL_PASSWORD or in the URL");
    return (self->cert == NULL) == (self->key == NULL) ||
           error_set(error, ERROR_FATAL,
                     "a client certificate for etcd needs its key; give both, as in ?cert=FILE&key=FILE");
}

void etcd_address_free(struct etcd_address *self)
{
    VECTOR_EACH (member, self->members) {
        free(member->host);
        free(member->port);
        free(member->authority);
    }
    VECTOR_FREE(self->members);
    buffer_free(&self->prefix);
    free(self->user);
    secret_free(self->password);
    free(self->password_file);
    free(self->cacert);
    free(self->cert);
    free(self->key);
    *self = (struct etcd_address){0};
}
