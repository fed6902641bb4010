/* An overview in Prometheus's text format. It does no I/O. */
#pragma once

#include <jansson.h>

#include "frontier/base/bytes.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_write(const json_t *overview, struct buffer *output);
