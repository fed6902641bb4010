#include "tools/reader/objects.h"

#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define ATTEMPTS_MAX 5
#define FIRST_PAUSE_NS (100 * MILLISECOND)

bool attempts_go_on(struct attempts *self)
{
    if (self->failure.kind != ERROR_TRANSIENT || ++self->count >= ATTEMPTS_MAX) {
        *self->error = self->failure;
        return false;
    }
    clock_sleep_ns(FIRST_PAUSE_NS << (self->count - 1));
    return true;
}

int64_t object_size(struct store *store, const char *path, struct error *error)
{
    struct attempts attempts = {.error = error};
    int64_t bytes = -1;
    while (!store_size(store, path, &bytes, &attempts.failure))
        if (!attempts_go_on(&attempts))
            return -1;
    return bytes;
}

bool download_object(struct store *store, const char *path, uint64_t bytes, struct scratch *copy)
{
    struct attempts attempts = {.error = copy->error};
    struct buffer part = {0};
    scratch_write(copy, 0, slice_of("", 0));
    for (; copy->length < bytes && !has_failed(copy->error); part.length = 0) {
        if (store_read(store, path, copy->length, LESSER(bytes - copy->length, STORE_PART_SIZE), &part,
                       &attempts.failure)) {
            scratch_write(copy, copy->length, buffer_slice(&part));
            attempts.count = 0;
        } else {
            attempts_go_on(&attempts);
        }
    }
    buffer_free(&part);
    return !has_failed(copy->error);
}
