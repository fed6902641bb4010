/* How requests to a REST catalog say who sends them. Secrets come from files or the environment. */
#pragma once

#include <pthread.h>

#include "drivers/client/aws/credentials.h"
#include "drivers/client/transfer.h"

#define TOKEN_VARIABLE "TIDEMARK_CATALOG_TOKEN"
#define CREDENTIAL_VARIABLE "TIDEMARK_CATALOG_CREDENTIAL"
#define CA_SETTING "catalog_ca_file=PATH"
#define REST_TIMEOUT_SECONDS 60

/* All but the URL may be NULL. */
struct rest_settings {
    char *url; /* with no slash at its end */
    char *ca_file;
    char *token_file;
    char *credential_file;
    char *oauth_url;
    char *oauth_scope;
    char *sigv4_service;
    char *region;
};

/* Any number of threads may share one. */
struct login {
    const struct rest_settings *settings;
    const atomic_bool *must_stop;
    pthread_mutex_t lock;        /* for the rest */
    int64_t renew_ns;            /* on the steady clock; 0 when there are no secrets yet */
    char *token;                 /* NULL for none */
    struct aws_credentials *aws; /* NULL until a request is signed with them */
    struct aws_keys keys;        /* of the last one */
    char *region;
};

/* Borrows both. */
void login_init(struct login *self, const struct rest_settings *settings, const atomic_bool *must_stop);
void login_free(struct login *self);
/* Signs a request that is otherwise ready, after renewing the secrets if they are due. `*secret` gets the one
 * that the server sees, or NULL; free it. */
bool login_sign(struct login *self, struct transfer *transfer, char **secret, struct error *error);
/* The server has refused them. Returns whether a renewal can give others. */
bool login_forget(struct login *self);
