/* Reads tables by the server's to_json, for `verify`. */
#pragma once

#include "drivers/source/source.h"

struct source_inspector *inspector_open(const char *url, struct source_host *host, struct error *error);
