#include "drivers/net/port/port.h"

#include <stdio.h>

char *endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE])
{
    uint8_t bytes[4];
    store_be32(bytes, endpoint->address);
    snprintf(text, ENDPOINT_TEXT_SIZE, "%u.%u.%u.%u:%u", bytes[0], bytes[1], bytes[2], bytes[3],
             endpoint->port);
    return text;
}
