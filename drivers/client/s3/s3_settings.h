/* Where a bucket is, from a sink's URI and from AWS's variables and files, in that order. */
#pragma once

#include "drivers/client/uri.h"

struct s3_settings {
    char *name;       /* s3://BUCKET/PREFIX */
    char *prefix;     /* empty, or with a slash at its end */
    char *endpoint;   /* without a slash at its end */
    char *bucket_url; /* likewise */
    char *region;
    char *profile; /* these two may be NULL */
    char *ca_file;
    long timeout_seconds; /* in which no byte moves */
};

/* Also checks that there are credentials. Free the settings either way. */
bool s3_settings_read(struct s3_settings *settings, const struct remote_uri *uri, struct error *error);
void s3_settings_free(struct s3_settings *settings);
