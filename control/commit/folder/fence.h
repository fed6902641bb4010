/* Keeps a sink to one writer, without relying on any lock.
 *
 * A writer makes its state files in a folder of its own, and renames them into place. The next writer removes
 * that folder before it reads anything, so from then on the first can commit nothing. The same happens when
 * the sink itself is removed or replaced. */
#pragma once

#include "control/commit/folder/sink_folder.h"

/* Makes this process the sink's writer, and sets store->writer. */
bool fence_take(struct store *store, struct error *error);
/* False, with an error that says why, once this process is no longer the writer. */
bool fence_check(const struct store *store, struct error *error);
void fence_release(const struct store *store);

/* Of a file in the writer's own folder. To be freed. */
char *fence_path(const struct store *store, const char *name);
