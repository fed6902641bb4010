#pragma once

#include "drivers/source/source.h"

struct source *mysql_session_open(const char *url, const struct source_start *start,
                                  struct source_host *host);
