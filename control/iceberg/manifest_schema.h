/* The Avro schemas of manifests and of manifest lists, to be freed. A file is read only if it has exactly
 * this text, so a change here needs a reader of the old one. */
#pragma once

#include "control/iceberg/metadata.h"

#define DELETED_PATH_ID 2147483546
#define DELETED_POSITION_ID 2147483545

char *manifest_schema(const struct iceberg_metadata *table);
char *manifest_list_schema(const struct iceberg_metadata *table);
