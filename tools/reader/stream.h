/* Plain `cat`: prints a sink's rows in order. listing.c has the rules that make it a right reader. */
#pragma once

#include "tools/reader/sink_place.h"
#include "tools/reader/table_filter.h"

/* After this, SIGINT and SIGTERM end the printing at a row's end, as a success. */
void stream_catch_signals(void);
bool stream_print(const struct sink_place *sink, struct table_filter *filter, bool follow,
                  struct error *error);
