/* The URI of a sink on another machine: s3://BUCKET[/PREFIX] or kafka://BROKERS, and ?NAME=VALUE&... */
#pragma once

#include "frontier/base/error.h"

#define REDACTED "REDACTED"

enum remote_kind {
    REMOTE_NONE,
    REMOTE_S3,
    REMOTE_KAFKA,
};

struct remote_setting {
    char *name;
    char *value;
    char *label; /* for errors: its name, unless that may be the rest of a secret with an & in it */
};

struct remote_uri {
    enum remote_kind kind;
    char *name;      /* all but the settings */
    char *authority; /* the bucket, or the brokers */
    char *path;      /* as it was written, without a slash at either end */
    VECTOR(struct remote_setting) settings;
};

enum remote_kind remote_kind_of(const char *text);
/* Free it either way. An error quotes no secret. */
bool remote_uri_parse(struct remote_uri *uri, const char *text, struct error *error);
void remote_uri_free(struct remote_uri *uri);
/* NULL if it is not set. */
const char *remote_uri_setting(const struct remote_uri *uri, const char *name);

bool remote_setting_is_secret(const char *name);
/* A copy of any sink that may be shown. */
char *remote_uri_redact(const char *text);
