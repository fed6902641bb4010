/* MySQL's binary form of JSON, to the very text that the server gives for it. */
#pragma once

#include "frontier/base/bytes.h"

/* False if it is malformed. */
bool binary_json_append(struct slice stored, struct buffer *text);
/* With its quotes, and escaped as MySQL does it. */
void json_string_append(struct slice string, struct buffer *text);
