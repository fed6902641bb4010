/* One session of a PostgreSQL source. The two are as `open` and `check` of struct source_driver. */
#pragma once

#include "drivers/source/source.h"

struct source *postgres_session_open(const char *url, const struct source_start *start,
                                     struct source_host *host);
bool postgres_session_check(const char *url, const struct source_start *start, struct source_host *host,
                            struct error *error);
bool postgres_session_look_up(const char *url, const struct source_start *start,
                              const struct text_list *names, struct source_host *host,
                              struct text_list *topics, struct error *error);
