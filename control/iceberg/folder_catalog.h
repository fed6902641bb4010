/* Tables without a catalog server. Making metadata/vN.metadata.json, which never replaces a file, is the
 * commit point. version-hint.text follows it, so after a crash it may be behind until the owner opens the
 * table. */
#pragma once

#include "control/iceberg/catalog_kind.h"

struct iceberg_catalog *folder_catalog_open(struct store *sink);
