/* Whether this user finds credentials for an S3 sink, and can list it with them. It writes nothing. */
#pragma once

#include "tools/host/findings.h"

/* False only for a URI that is wrong. */
bool check_bucket(const char *sink, struct findings *findings, struct error *error);
