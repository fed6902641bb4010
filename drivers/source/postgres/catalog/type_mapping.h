/* From PostgreSQL's types to those of frontier/schema/type.h. */
#pragma once

#include "drivers/source/postgres/catalog/types.h"
#include "frontier/schema/type.h"

/* To be freed. The modifier is atttypmod. A domain is its base type, and an unknown type is a string. */
struct data_type data_type_of(const struct types *types, uint32_t oid, int32_t modifier);
