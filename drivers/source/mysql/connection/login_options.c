#include "drivers/source/mysql/connection/login_options.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "drivers/source/mysql/connection/option_files.h"
#include "frontier/base/units.h"

struct passed_option {
    const char *name;
    enum mysql_option option;
    bool is_path;
};

static const struct passed_option login_options[] = {
    {"host", MARIADB_OPT_HOST, false},
    {"user", MARIADB_OPT_USER, false},
    {"password", MARIADB_OPT_PASSWORD, false},
    {"socket", MARIADB_OPT_UNIXSOCKET, false},
    {"plugin-dir", MYSQL_PLUGIN_DIR, false},
    {"default-auth", MYSQL_DEFAULT_AUTH, false},
    {"server-public-key-path", MYSQL_SERVER_PUBLIC_KEY, true},
    {"bind-address", MYSQL_OPT_BIND, false},
    {0},
};

static const struct passed_option tls_options[] = {
    {"ssl-ca", MYSQL_OPT_SSL_CA, true},
    {"ssl-capath", MYSQL_OPT_SSL_CAPATH, true},
    {"ssl-cert", MYSQL_OPT_SSL_CERT, true},
    {"ssl-key", MYSQL_OPT_SSL_KEY, true},
    {"ssl-crl", MYSQL_OPT_SSL_CRL, true},
    {"ssl-crlpath", MYSQL_OPT_SSL_CRLPATH, true},
    {"ssl-cipher", MYSQL_OPT_SSL_CIPHER, false},
    {"tls-version", MARIADB_OPT_TLS_VERSION, false},
    {0},
};

static bool pass_on(MYSQL *handle, const struct client_options *options, const struct passed_option *passed,
                    struct error *error)
{
    for (; passed->name != NULL; passed++) {
        const char *value = client_options_get(options, passed->name);
        if (value != NULL && passed->is_path && access(value, R_OK) != 0)
            return error_set(error, ERROR_FATAL,
                             "cannot read %s: %s; correct %s, in the URL or an option file", value,
                             strerror(errno), passed->name);
        if (value != NULL)
            mysql_optionsv(handle, passed->option, value);
    }
    return true;
}

static bool has_value(const struct client_options *options, const char *name, const char *value)
{
    const char *given = client_options_get(options, name);
    return given != NULL && strcasecmp(given, value) == 0;
}

static bool is_on(const struct client_options *options, const char *name)
{
    return client_options_get(options, name) != NULL && !has_value(options, name, "0") &&
           !has_value(options, name, "off") && !has_value(options, name, "false");
}

static bool choose_ssl_mode(const struct client_options *options, const struct mysql_url *url,
                            enum ssl_mode *mode, struct error *error)
{
    const char *named = client_options_get(options, "ssl-mode");
    bool has_authority =
        client_options_get(options, "ssl-ca") != NULL || client_options_get(options, "ssl-capath") != NULL;
    if (url->has_ssl_mode)
        *mode = url->ssl_mode;
    else if (named == NULL)
        *mode = is_on(options, "ssl-verify-server-cert") ? SSL_MODE_VERIFY_IDENTITY
                : has_authority                          ? SSL_MODE_VERIFY_CA
                                                         : SSL_MODE_PREFERRED;
    else if (!ssl_mode_parse(named, mode))
        return error_set(error, ERROR_FATAL,
                         "ssl-mode in an option file, such as ~/.my.cnf, must be " SSL_MODES);
    else if (url->ssl_ca != NULL)
        *mode = GREATER(*mode, SSL_MODE_VERIFY_CA);
    return *mode != SSL_MODE_VERIFY_CA || has_authority ||
           error_set(error, ERROR_FATAL,
                     "ssl-mode=verify_ca needs ssl-ca=FILE, in the URL or in an option file");
}

static bool set_port(MYSQL *handle, const struct client_options *options, unsigned url_port,
                     struct error *error)
{
    const char *text = client_options_get(options, "port");
    uint64_t port = url_port;
    if (port == 0 && text != NULL && !parse_count(text, 0, UINT16_MAX, &port))
        return error_set(error, ERROR_FATAL,
                         "port in an option file, such as ~/.my.cnf, must be a number up to 65535");
    mysql_optionsv(handle, MARIADB_OPT_PORT, &(unsigned){(unsigned)port});
    return true;
}

static bool set_tls(MYSQL *handle, const struct client_options *options, enum ssl_mode mode,
                    struct error *error)
{
    mysql_optionsv(handle, MYSQL_OPT_SSL_ENFORCE, &(my_bool){1});
    mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT,
                   &(my_bool){(my_bool)(mode == SSL_MODE_VERIFY_IDENTITY)});
    return pass_on(handle, options, tls_options, error);
}

static bool apply(MYSQL *handle, const struct client_options *options, const struct mysql_url *url,
                  const struct mysql_host *address, enum ssl_mode *ssl_mode, struct error *error)
{
    bool names_other_host =
        client_options_get(options, "host") != NULL && !has_value(options, "host", "localhost");
    bool uses_tcp = url->socket == NULL &&
                    (address->name != NULL || names_other_host || has_value(options, "protocol", "tcp"));
    if (uses_tcp)
        mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
    return pass_on(handle, options, login_options, error) &&
           set_port(handle, options, address->port, error) &&
           choose_ssl_mode(options, url, ssl_mode, error) &&
           (*ssl_mode == SSL_MODE_DISABLED || (*ssl_mode == SSL_MODE_PREFERRED && !uses_tcp) ||
            set_tls(handle, options, *ssl_mode, error));
}

bool login_options_apply(MYSQL *handle, const struct mysql_url *url, const struct mysql_host *address,
                         enum ssl_mode *ssl_mode, struct error *error)
{
    const char *const given[][2] = {{"host", address->name},     {"user", url->user},
                                    {"password", url->password}, {"socket", url->socket},
                                    {"ssl-ca", url->ssl_ca},     {"ssl-cert", url->ssl_cert},
                                    {"ssl-key", url->ssl_key}};
    struct client_options options;
    bool is_sound = option_files_read(&options, url->option_file, error);
    for (size_t index = 0; index < COUNT_OF(given); index++)
        client_options_set(&options, given[index][0], given[index][1]);
    is_sound = is_sound && apply(handle, &options, url, address, ssl_mode, error);
    client_options_free(&options);
    return is_sound;
}
