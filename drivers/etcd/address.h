/* etcd://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]]...[/PREFIX][?PARAMETER=VALUE[&...]] */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

struct etcd_member {
    char *host;
    char *port;
    char *authority; /* HOST:PORT, with an IPv6 address in brackets */
};

/* A text that was not given is NULL. */
struct etcd_address {
    VECTOR(struct etcd_member) members;
    struct buffer prefix;
    char *user;
    char *password;
    char *password_file;
    bool tls;
    char *cacert;
    char *cert;
    char *key;
};

/* Looks at the URL alone, and never quotes it. The caller frees the address either way. */
bool etcd_address_parse(struct etcd_address *self, const char *url, struct error *error);
/* Takes HOST[:PORT], and returns false for anything else. */
bool etcd_address_add_member(struct etcd_address *self, const char *text);
/* From its password_file. */
bool etcd_address_read_password(struct etcd_address *self, struct error *error);
/* Takes what the URL left out from the password's file and from etcdctl's variables. */
bool etcd_address_complete(struct etcd_address *self, struct error *error);
void etcd_address_free(struct etcd_address *self);

void secret_free(char *secret);
