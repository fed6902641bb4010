#pragma once

#include "drivers/source/source.h"

struct source_inspector *mysql_inspector_open(const char *url, struct source_host *host, struct error *error);
