/* Makes a folder, and keeps other processes out of it for as long as this one lives. */
#pragma once

#include "frontier/base/error.h"

/* Makes `path` and its missing parents, durably. Returns 0 or a negative errno. */
int folder_make_all(const char *path);

/* Returns a descriptor that holds the lock until it is closed, or a negative errno: -EWOULDBLOCK if
 * another holds it. */
int folder_lock(const char *path);
/* The same for a file, which it makes. On NFS this holds for all hosts, and a folder's lock for one. */
int file_lock(const char *path);
/* Whether the path still leads to what was locked. */
bool lock_is_at(int descriptor, const char *path);
