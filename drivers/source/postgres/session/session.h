/* One session of a PostgreSQL source. The two are as `open` and `check` of struct source_driver. */
#pragma once

#include "drivers/source/source.h"

struct source *postgres_session_open(const char *url, const struct source_start *start,
                                     struct source_host *host);
bool postgres_session_check(const char *url, const struct source_start *start, struct source_host *host,
                            struct error *error);
