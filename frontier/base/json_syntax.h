/* JSON's grammar (RFC 8259) and no more: like PostgreSQL's json type, it takes any number and any \u escape.
 * Bytes above ASCII are left to whoever copies the text. */
#pragma once

#include "frontier/base/bytes.h"

/* `closers` is scratch space. */
bool json_is_well_formed(struct slice text, struct buffer *closers);
