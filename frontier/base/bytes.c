#include "frontier/base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>
#if defined(__x86_64__)
#define XXH_DISPATCH_DISABLE_REPLACE
#include <xxh_x86dispatch.h>
#endif

uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->data == NULL || buffer->capacity - buffer->length < extra) {
        buffer->capacity = GREATER(buffer->length + extra, 2 * buffer->capacity);
        buffer->data = memory_resize(buffer->data, buffer->capacity + BYTES_PADDING);
    }
    return buffer->data + buffer->length;
}

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    if (length == 0)
        return;
    memcpy(buffer_reserve(buffer, length), data, length);
    buffer->length += length;
}

void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->length++;
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    INVARIANT(length >= 0);
    buffer_append(buffer, text, (size_t)length);
    free(text);
}

void buffer_assign(struct buffer *buffer, struct slice bytes)
{
    buffer->length = 0;
    buffer_append(buffer, bytes.data, bytes.length);
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    if (length == 0)
        return;
    buffer->length -= length;
    memmove(buffer->data, buffer->data + length, buffer->length);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 0) = '\0';
    return (char *)buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

uint64_t bytes_hash(const void *data, size_t length, uint64_t seed)
{
#if defined(__x86_64__)
    /* The same hash, with the widest vectors that the processor has. */
    if (length >= KIB)
        return XXH3_64bits_withSeed_dispatch(data, length, seed);
#endif
    return XXH3_64bits_withSeed(data, length, seed);
}

struct hasher *hasher_start(uint64_t seed)
{
    XXH3_state_t *state = XXH3_createState();
    INVARIANT(state != NULL && XXH3_64bits_reset_withSeed(state, seed) == XXH_OK);
    return (struct hasher *)state;
}

void hasher_add(struct hasher *hasher, struct slice bytes)
{
#if defined(__x86_64__)
    XXH3_64bits_update_dispatch((XXH3_state_t *)hasher, bytes.data, bytes.length);
#else
    XXH3_64bits_update((XXH3_state_t *)hasher, bytes.data, bytes.length);
#endif
}

uint64_t hasher_finish(struct hasher *hasher)
{
    uint64_t hash = XXH3_64bits_digest((XXH3_state_t *)hasher);
    XXH3_freeState((XXH3_state_t *)hasher);
    return hash;
}
