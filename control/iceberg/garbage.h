/* Which of a table's snapshots and files are no longer needed.
 *
 * The owner's snapshots form one line, and a file that has left it never comes back. So a file is in all the
 * snapshots from the one that added it until the one that removed it. Another writer's snapshot, on a branch
 * or rolled back, may have any file that is older than it, and those are all spared. */
#pragma once

#include "control/iceberg/manifest.h"

/* The ids of the snapshots that are due; see iceberg_table_expire. */
json_t *garbage_find_snapshots(const struct iceberg_metadata *table, int64_t before_ms, int64_t kept_id);
/* Adds the paths that only those have. It reads no manifest that a snapshot shares with the next. */
bool garbage_find_freed(const struct iceberg_metadata *table, struct store *store, int64_t before_ms,
                        int64_t kept_id, struct text_list *paths, struct error *error);
/* Adds the paths of orphans, and drops their unfinished uploads; see iceberg_table_remove_orphans. */
bool garbage_find_orphans(const struct iceberg_metadata *table, struct store *store,
                          const struct text_list *pending, struct text_list *paths, struct error *error);
