/* Where a bucket is, from a sink's URI and from AWS's variables and files, in that order. */
#pragma once

#include "drivers/client/uri.h"

/* What the server is asked to do with each new object. Each is NULL to leave it to the bucket. */
struct s3_encryption {
    char *method;
    char *kms_key_id;
    char *bucket_key; /* "true" or "false" */
};

struct s3_settings {
    char *name;       /* s3://BUCKET/PREFIX */
    char *prefix;     /* empty, or with a slash at its end */
    char *endpoint;   /* without a slash at its end */
    char *bucket_url; /* likewise */
    char *region;
    char *ca_file;        /* may be NULL */
    long timeout_seconds; /* in which no byte moves */
    struct s3_encryption encryption;
    struct aws_credentials *credentials; /* which all its clients share */
};

/* Also checks where credentials are to come from, but reaches for nothing. Free the settings either way. */
bool s3_settings_read(struct s3_settings *settings, const struct remote_uri *uri, struct error *error);
void s3_settings_free(struct s3_settings *settings);
