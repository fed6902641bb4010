/* A temporary folder, for the parsers that take a path. It is removed at exit. */
#pragma once

#include "frontier/base/bytes.h"

const char *scratch_folder(void);
/* `name` may have one folder in it. The path that is returned holds until the next call. */
const char *scratch_file(const char *name, struct slice contents);
