/* Makes a folder, and keeps other processes out of it for as long as this one lives. */
#pragma once

#include "frontier/error.h"

/* Makes `path` and its missing parents, durably. Returns 0 or a negative errno. */
int folder_make_all(const char *path);

/* Returns a descriptor that holds the lock until it is closed, or a negative errno: -EWOULDBLOCK if
 * another holds it. */
int folder_lock(const char *path);
