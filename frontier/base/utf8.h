/* What counts as UTF-8 (RFC 3629, section 4). */
#pragma once

#include "frontier/base/bytes.h"

/* The length of the well-formed multi-byte sequence at `at`, or 0. */
static inline size_t utf8_sequence_length(const uint8_t *at, const uint8_t *end)
{
    uint8_t lead = at[0];
    size_t length = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
    if (length == 0 || (size_t)(end - at) < length)
        return 0;
    for (size_t index = 1; index < length; index++)
        if ((at[index] & 0xc0) != 0x80)
            return 0;
    bool overlong = (lead == 0xe0 && at[1] < 0xa0) || (lead == 0xf0 && at[1] < 0x90);
    bool no_character = (lead == 0xed && at[1] >= 0xa0) || (lead == 0xf4 && at[1] >= 0x90);
    return overlong || no_character ? 0 : length;
}

static inline bool utf8_is_valid(struct slice text)
{
    for (size_t index = 0, length = 0; index < text.length; index += length) {
        const uint8_t *at = text.data + index;
        length = *at < 0x80 ? 1 : utf8_sequence_length(at, text.data + text.length);
        if (length == 0)
            return false;
    }
    return true;
}
