/* Cuts bytes that come in pieces into events. */
#pragma once

#include "drivers/source/mysql/binlog/header.h"

/* All zeros is ready. */
struct framer {
    struct slice input;
    struct buffer held; /* the start of an event that straddles pieces */
    bool gave_held;
};

enum frame_result {
    FRAME_WHOLE,
    FRAME_PARTIAL, /* the input is used up */
    FRAME_BAD_LENGTH,
    FRAME_LARGE_PAYLOAD, /* the caller takes the rest of it from the input */
};

/* Gives an event, or after the last two results its header. Either is valid until the next call. */
enum frame_result framer_take_slowly(struct framer *self, size_t payload_max, struct slice *event);

static inline enum frame_result framer_take(struct framer *self, size_t payload_max, struct slice *event)
{
    size_t length = self->input.length >= HEADER_SIZE ? load_le32(self->input.data + HEADER_LENGTH) : 0;
    if (UNLIKELY(self->held.length > 0 || length < HEADER_SIZE || length > self->input.length))
        return framer_take_slowly(self, payload_max, event);
    *event = slice_of(self->input.data, length);
    self->input = slice_after(self->input, length);
    return FRAME_WHOLE;
}

static inline bool framer_is_inside_event(const struct framer *self)
{
    return self->held.length > 0 && !self->gave_held;
}
