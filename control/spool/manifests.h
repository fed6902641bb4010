/* The part of a spool's manifests that its reader still needs. */
#pragma once

#include "drivers/disk/spool_folder.h"

/* The files that they list after `delivered`, in name order; one may be missing or repeated. */
struct spooled_files spool_manifests_read(struct spool spool, const char *delivered);
