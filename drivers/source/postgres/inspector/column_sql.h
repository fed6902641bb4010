/* What to select of a column so that to_json gives what a feed has, where a type's own cast would not. */
#pragma once

#include "drivers/source/postgres/catalog/types.h"

/* An expression over `value`, to be freed. */
char *column_sql(const struct types *types, uint32_t oid, const char *value);
