/* MariaDB's compressed events and columns: a byte of flags, the plain length, and a zlib or deflate stream.
 */
#pragma once

#include "frontier/base/bytes.h"

/* All zeros is ready. */
struct inflater {
    struct inflate_state *state;
    struct buffer plain;
};

/* Replaces the bytes with the plain ones, which are valid until the next call. False if they are damaged. */
bool inflater_expand(struct inflater *self, struct slice *bytes);
void inflater_free(struct inflater *self);
