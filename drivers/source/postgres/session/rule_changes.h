/* What a session does about the feed's column rules as it opens. */
#pragma once

#include "drivers/source/postgres/session/publisher.h"

/* Before anything is read: takes the session's rules in place of the stored ones. */
bool rule_changes_adopt(struct stored_catalog *stored, const struct source_start *start, struct error *error);
/* Refuses a new rule that matches nothing, or that excludes part of a key. */
bool rule_changes_check(struct publisher *publisher, const struct live_catalog *live);
/* For a log that goes on: gives a gap to each table whose rows are treated otherwise from now on. */
void rule_changes_restart_tables(struct publisher *publisher, const struct live_catalog *live);
