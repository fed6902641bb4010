/* The first step of dropping a feed that is spread over nodes. */
#pragma once

#include "frontier/base/error.h"

/* Makes it an ordinary feed, and fences its parts. It does nothing to any other, or where the sink cannot be
 * read. `root` names the writer. */
bool drop_gather_parts(const char *uri, const char *root, struct error *error);
