/* The %XX escapes of URLs. */
#pragma once

#include "frontier/base/bytes.h"

/* Appends the bytes that the text stands for, which may include zeros. A plus stays a plus. Fails at a % that
 * lacks its two hex digits. */
bool percent_decode(const char *text, struct buffer *bytes);
