/* What all the feeds of a database hold in it, as the names of slots and publications show. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

/* Drops this feed's slot and its own publication, where they exist. */
bool holds_release(struct database *database);
/* For a drop with no catalog: if the feed's slot is not found, names those that it may have had. */
void holds_warn_of_named_slots(struct database *database);
bool holds_list(struct database *database, struct source_holds *holds);
/* Names those of other feeds that keep WAL and are not being read. It never fails the session. */
void holds_warn_of_idle(const struct database *database, const struct source_start *start);
