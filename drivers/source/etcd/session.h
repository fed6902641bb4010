/* One session of an etcd source. The two are as `open` and `check` of struct source_driver. */
#pragma once

#include "drivers/source/source.h"

struct source *etcd_session_open(const char *url, const struct source_start *start, struct source_host *host);
bool etcd_session_check(const char *url, const struct source_start *start, struct source_host *host,
                        struct error *error);
