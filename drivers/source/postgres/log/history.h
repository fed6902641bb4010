/* Whether a server's log continues the feed.
 *
 * A server that is put back from a copy of its disk keeps its timeline and the slot, and its positions soon
 * pass the feed's. So the slot is held just before the witness, the newest transaction of which the sink has
 * anything, and a session must meet that very transaction again. The same test lets a feed follow a promoted
 * standby that has the slot. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "drivers/source/postgres/connection/server.h"

/* For a stretch of a standby's log that has no transaction of the feed's: it shows only that the log up to
 * `position` was of this timeline. */
struct witness history_witness_of_timeline(uint64_t position, uint32_t timeline);
/* How far the slot may be confirmed when a session starts. */
uint64_t history_releasable(const struct source_start *start);
/* For a source that is given otherwise than before: a mistake, unless a rescan was asked for. */
enum error_kind history_mismatch_kind(const struct source_start *start);
/* Whether this is the feed's database, and its slot can go on from the stored position. */
bool history_check_slot(struct database *database, const struct source_start *start,
                        const struct stored_catalog *stored, const struct server *server);
/* Whether the server's log is the one that was read. It acknowledges nothing. */
bool history_prove(struct database *database, const char *publication, struct witness witness);
