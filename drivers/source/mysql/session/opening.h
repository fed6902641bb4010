/* What a session does between its connecting and its first state. */
#pragma once

#include "drivers/source/mysql/session/round.h"
#include "drivers/source/mysql/session/watch.h"

/* For a new source, or after a gap: fixes its place and its tables. If it scans, the round awaits its begin.
 */
bool history_begin(struct table_watch *watch, struct round *round, int64_t now, struct witness *witness);
/* The first comparison is pending afterwards. */
bool history_resume(struct table_watch *watch);

/* For an export that is complete. Fails if the rules are others now. */
bool export_confirm_rules(struct mysql_context *context);
/* For one that needs the log after all, whose first changes its first snapshot may have shown. */
void export_restart_keyless_tables(struct mysql_catalog *catalog);
