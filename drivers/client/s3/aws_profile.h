/* What AWS's variables and shared files say. Nothing here asks the network, so no instance role is used. */
#pragma once

#include "frontier/base/error.h"

/* A text is NULL where nothing sets it. */
struct aws_profile {
    char *access_key;
    char *secret_key;
    char *session_token;
    bool is_from_file; /* the three above, so loading again may give newer ones */
    char *region;
    char *endpoint;
    char *addressing;
    char *ca_file;
};

/* A `name` that is not NULL outranks the variables' credentials. Free the profile either way. */
bool aws_profile_load(struct aws_profile *profile, const char *name, struct error *error);
void aws_profile_free(struct aws_profile *profile);

/* NULL if the variable is not set, or is empty. */
const char *environment_value(const char *name);
/* Whether a secret can go into a header. NULL can. */
bool is_one_word(const char *text);
