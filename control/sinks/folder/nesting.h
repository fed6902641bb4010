/* Whoever reads a sink takes every file below it, so no feed's folder may lie in another's. */
#pragma once

#include "frontier/base/error.h"

/* Refuses a folder that has no feed yet, and is inside or around one that has. It need not exist. */
bool nesting_check_folder(const char *folder, struct error *error);
