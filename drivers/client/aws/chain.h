/* Where credentials come from, by AWS's standard order: variables, the profile, a web identity, the
 * container, the instance. Finding that out asks no server and starts no program. */
#pragma once

#include "drivers/client/aws/keys.h"
#include "drivers/client/aws/profile.h"

enum aws_source {
    AWS_SOURCE_VARIABLES,
    AWS_SOURCE_FILE,
    AWS_SOURCE_PROCESS,
    AWS_SOURCE_WEB_IDENTITY,
    AWS_SOURCE_CONTAINER,
    AWS_SOURCE_INSTANCE,
};

/* All but the ARN may be NULL. */
struct aws_role {
    const char *arn;
    const char *session_name;
    const char *external_id;
    const char *duration_seconds;
};

/* A source, and the roles to assume with its keys, one after another. Its constant texts are the files'. */
struct aws_chain {
    struct aws_files files;
    struct aws_profile profile;
    enum aws_source source;
    char *origin; /* the source, for people */
    bool is_of_profile;
    bool is_last_resort;           /* nothing has named the source */
    struct aws_keys keys;          /* of variables or a file */
    const char *command;           /* of a process */
    const char *token_file;        /* of a web identity, and perhaps of a container */
    char *url;                     /* of a container or an instance */
    VECTOR(struct aws_role) roles; /* a web identity's own is the first */
};

/* A `profile` that is not NULL outranks the variables. The chain must not move. Free it either way. */
bool aws_chain_find(struct aws_chain *self, const char *profile, struct error *error);
void aws_chain_free(struct aws_chain *self);
/* Says how to give credentials. `finding` is what came of the last resort. */
bool aws_chain_refuse_none(const struct aws_chain *self, const char *finding, struct error *error);
