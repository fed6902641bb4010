/* Keeps a sink to one writer, without relying on any lock.
 *
 * A writer makes its state files in a folder of its own, and renames them into place. The next writer removes
 * that folder before it reads anything, so from then on the first can commit nothing. The same happens when
 * the sink itself is removed or replaced. */
#pragma once

#include "control/commit/folder/sink_folder.h"

/* Makes this process the sink's writer, and sets its `writer`. */
bool fence_take(struct sink_folder *sink, struct error *error);
/* False, with an error that says why, once this process is no longer the writer. */
bool fence_check(const struct sink_folder *sink, struct error *error);
void fence_release(const struct sink_folder *sink);

/* Of a file in the writer's own folder. To be freed. */
char *fence_path(const struct sink_folder *sink, const char *name);
