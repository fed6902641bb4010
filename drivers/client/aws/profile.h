/* What AWS's variables and its two shared files say. Every text that is empty counts as not set, and is given
 * as NULL. */
#pragma once

#include "drivers/client/properties.h"

struct aws_file {
    char *path;
    struct properties properties;
};

struct aws_files {
    struct aws_file credentials;
    struct aws_file config;
};

/* Free them either way. */
bool aws_files_read(struct aws_files *files, struct error *error);
void aws_files_free(struct aws_files *files);

/* One profile of the files. It borrows both. */
struct aws_profile {
    const struct aws_files *files;
    const char *name;
};

/* The one of this name, or with NULL that of AWS_PROFILE, or else the default. */
struct aws_profile aws_profile_choose(const struct aws_files *files, const char *name);
bool aws_profile_exists(struct aws_profile profile);
/* In one of the two files. */
const char *aws_profile_entry_in(struct aws_profile profile, const struct aws_file *file, const char *name);
/* In the credentials, or else in the configuration. */
const char *aws_profile_entry(struct aws_profile profile, const char *name);
/* The variable, or else the entry. */
const char *aws_profile_setting(struct aws_profile profile, const char *variable, const char *name);
/* Never NULL. */
const char *aws_profile_region(struct aws_profile profile);
const char *aws_profile_ca_file(struct aws_profile profile);
/* For a service such as "s3", whose own variable is AWS_ENDPOINT_URL_S3. */
const char *aws_profile_endpoint(struct aws_profile profile, const char *service, const char *variable);

/* Where AWS itself has the service. Free it. */
char *aws_default_endpoint(const char *service, const char *region);
const char *environment_value(const char *name);
