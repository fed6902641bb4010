#include "frontier/base/percent.h"

#include <ctype.h>

bool percent_decode(const char *text, struct buffer *bytes)
{
    for (; *text != '\0'; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte == '%') {
            if (!isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
                return false;
            byte = (uint8_t)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        buffer_append_byte(bytes, byte);
    }
    return true;
}
