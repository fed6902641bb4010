/* The URI of a sink on another machine: SCHEME://AUTHORITY[/PATH][?NAME=VALUE&...] */
#pragma once

#include "frontier/base/error.h"

#define REDACTED "REDACTED"

struct remote_setting {
    char *name;
    char *value;
    char *label; /* for errors: its name, unless that may be the rest of a secret with an & in it */
};

struct remote_uri {
    char *name; /* all but the settings */
    char *authority;
    char *path; /* as it was written, without a slash at either end */
    VECTOR(struct remote_setting) settings;
};

/* The text must have its ://. Free it either way. An error quotes no secret. */
bool remote_uri_parse(struct remote_uri *uri, const char *text, struct error *error);
void remote_uri_free(struct remote_uri *uri);
/* NULL if it is not set. */
const char *remote_uri_setting(const struct remote_uri *uri, const char *name);

bool remote_setting_is_secret(const char *name);
/* A copy that may be shown. */
char *remote_uri_redact(const char *text);
