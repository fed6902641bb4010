/* Reads a `delete_where` back. A relay has no JSON library, so this is apart from the rest of row_filter.h.
 */
#pragma once

#include "frontier/schema/row_filter.h"

/* False if it is malformed, or of a kind that this release lacks. Free the filter's region either way. */
bool row_filter_parse(struct row_filter *filter, struct slice json);
