#include "control/sinks/kafka/topic_names.h"

#include <inttypes.h>

/* With the longest prefix it is within Kafka's 249, and a file's name cuts no topic that is this short. */
#define NAME_LENGTH_MAX 140
#define HASH_MARK_LENGTH 18

char *kafka_name_of(const char *topic, bool is_contested)
{
    struct buffer name = {0};
    const char *cut = strchr(topic, '~');
    for (const char *at = topic; *at != '\0' && at != cut; at++)
        if ((uint8_t)*at >= 0x80)
            buffer_printf(&name, "-%02X", (uint8_t)*at);
        else
            buffer_append_byte(&name, *at == '%' ? '-' : (uint8_t)*at);
    if (cut != NULL || is_contested || name.length > NAME_LENGTH_MAX) {
        name.length = LESSER(name.length, NAME_LENGTH_MAX - HASH_MARK_LENGTH);
        uint64_t hash = cut != NULL ? strtoull(cut + 1, NULL, 16) : bytes_hash(topic, strlen(topic), 0);
        buffer_printf(&name, "--%016" PRIx64, hash);
    }
    return buffer_text(&name);
}

static int folded(char character)
{
    return character == '_' ? '.' : character;
}

int kafka_name_compare(const char *a, const char *b)
{
    for (; *a != '\0' && folded(*a) == folded(*b); a++)
        b++;
    return folded(*a) - folded(*b);
}
