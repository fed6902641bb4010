/* A row's key, as the relay needs it: to route by, to compare, and to name in an error. */
#pragma once

#include "frontier/schema/layout.h"
#include "frontier/schema/row.h"

/* The range of a key, by XXH3. Keys that are equal as JSON share a range. This is part of the stored
 * state: a replay skips by range. */
unsigned key_range(const struct layout *layout, const struct value *row);
bool key_equal(const struct layout *layout, const struct value *a, const struct value *b);
