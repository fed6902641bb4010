/* How a session starts on an open database: checks, and then the old slot or a new one. */
#pragma once

#include "drivers/source/postgres/session/catalog_watch.h"

/* Opens the watch's database, at the server where the feed belongs. */
bool opening_connect(struct catalog_watch *watch, const char *url, struct source_host *host,
                     struct error *error);
/* Finds all that would stop the source, and changes nothing. */
bool opening_check(struct catalog_watch *watch);
/* Gets the source ready to stream. With a new slot, its first state is left pending and the scan is open. */
bool opening_run(struct catalog_watch *watch, struct scan *scan);
