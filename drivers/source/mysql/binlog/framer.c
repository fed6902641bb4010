#include "drivers/source/mysql/binlog/framer.h"

#define KEPT_CAPACITY_MAX (4 * MIB)

static bool hold(struct framer *self, size_t length)
{
    size_t taken = LESSER(length - LESSER(self->held.length, length), self->input.length);
    if (taken > 0) {
        buffer_append(&self->held, self->input.data, taken);
        self->input = slice_after(self->input, taken);
    }
    return self->held.length >= length;
}

enum frame_result framer_take_slowly(struct framer *self, size_t payload_max, struct slice *event)
{
    if (self->gave_held) {
        if (self->held.capacity > KEPT_CAPACITY_MAX)
            buffer_free(&self->held);
        self->held.length = 0;
        self->gave_held = false;
        return framer_take(self, payload_max, event);
    }
    if (!hold(self, HEADER_SIZE))
        return FRAME_PARTIAL;
    size_t length = load_le32(self->held.data + HEADER_LENGTH);
    enum frame_result result = FRAME_WHOLE;
    if (length < HEADER_SIZE || length > EVENT_SIZE_MAX)
        result = FRAME_BAD_LENGTH;
    else if (self->held.data[HEADER_TYPE] == LOG_PAYLOAD && length > payload_max)
        result = FRAME_LARGE_PAYLOAD;
    else if (!hold(self, length))
        return FRAME_PARTIAL;
    *event = buffer_slice(&self->held);
    self->gave_held = true;
    return result;
}
