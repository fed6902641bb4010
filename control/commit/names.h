/* The paths that a checkpoint gives to its commit's files. */
#pragma once

#include "frontier/progress/checkpoint.h"

/* For the file at `place` in the commit that the checkpoint is about to record. */
char *data_file_path(const struct checkpoint *checkpoint, uint32_t place, const char *topic, uint64_t schema,
                     enum compression compression);
char *layouts_file_path(const struct checkpoint *checkpoint, uint32_t place);
char *resolved_file_path(const struct checkpoint *checkpoint, int64_t wall);
struct buffer resolved_file_contents(int64_t wall);

/* Whether the checkpoint's commit, or one before it, could have given this name. */
bool file_name_is_known(const struct checkpoint *checkpoint, const char *name);
