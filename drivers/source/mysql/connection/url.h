/* mysql://[USER[:PASSWORD]@][HOST[:PORT][,HOST[:PORT]]...]/DATABASE[?NAME=VALUE&...] */
#pragma once

#include "frontier/base/error.h"

enum ssl_mode {
    SSL_MODE_DISABLED,
    SSL_MODE_PREFERRED,
    SSL_MODE_REQUIRED,
    SSL_MODE_VERIFY_CA,
    SSL_MODE_VERIFY_IDENTITY,
};

#define SSL_MODES "disabled, preferred, required, verify_ca or verify_identity"

bool ssl_mode_parse(const char *text, enum ssl_mode *mode);

struct mysql_host {
    char *name;    /* NULL leaves it to the option files, or else to the local socket */
    unsigned port; /* 0 likewise, or else 3306 */
};

/* What the URL does not say is NULL. */
struct mysql_url {
    char *user;
    char *password;
    VECTOR(struct mysql_host) hosts; /* at least one */
    char *database;
    char *socket;
    char *option_file;
    char *ssl_ca;
    char *ssl_cert;
    char *ssl_key;
    bool has_ssl_mode;
    enum ssl_mode ssl_mode;
    int64_t connect_timeout_ns;
};

/* Free it either way. An error quotes nothing that may be part of a password. */
bool mysql_url_parse(struct mysql_url *self, const char *text, struct error *error);
void mysql_url_free(struct mysql_url *self);
