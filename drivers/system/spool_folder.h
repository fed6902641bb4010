/* A folder of Tidemark's own, in which published files wait for a reader. */
#pragma once

#include "frontier/memory.h"

/* The bytes of the files directly in it, each counted as at least `least_each`. */
uint64_t spool_folder_size(const char *path, uint64_t least_each);
/* With all that is in it. It follows no link and stays on one file system. */
void spool_folder_remove(const char *path);
