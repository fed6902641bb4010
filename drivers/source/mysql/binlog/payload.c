#include "drivers/source/mysql/binlog/payload.h"

#include <zstd.h>

#include "drivers/source/mysql/binlog/cursor.h"

#define WINDOW_SIZE (256 * KIB)
#define COMPRESSION_IS_ZSTD 0
#define COMPRESSION_IS_NONE 255

enum payload_field {
    PAYLOAD_FIELDS_END,
    PAYLOAD_SIZE,
    PAYLOAD_COMPRESSION,
    PAYLOAD_PLAIN_SIZE,
    PAYLOAD_FIELDS,
};

bool payload_open(struct payload *self, struct slice start, uint64_t length)
{
    struct cursor cursor = cursor_at(start);
    uint64_t fields[PAYLOAD_FIELDS] = {[PAYLOAD_COMPRESSION] = COMPRESSION_IS_NONE};
    for (uint64_t field; (field = cursor_packed(&cursor)) != PAYLOAD_FIELDS_END && !cursor.failed;) {
        struct cursor value = cursor_at(cursor_packed_text(&cursor));
        if (field < PAYLOAD_FIELDS)
            fields[field] = cursor_packed(&value);
        cursor.failed |= value.failed;
    }
    self->is_compressed = fields[PAYLOAD_COMPRESSION] == COMPRESSION_IS_ZSTD;
    self->bytes_owed = fields[self->is_compressed ? PAYLOAD_PLAIN_SIZE : PAYLOAD_SIZE];
    self->input = cursor.rest;
    if (self->zstd == NULL)
        self->zstd = ZSTD_createDCtx();
    INVARIANT(self->zstd != NULL);
    return !cursor.failed && fields[PAYLOAD_SIZE] == length - (start.length - cursor.rest.length) &&
           (self->is_compressed || fields[PAYLOAD_COMPRESSION] == COMPRESSION_IS_NONE);
}

/* Gives the framer its next piece, which is empty if no progress can be made. */
static bool unpack(struct payload *self)
{
    if (!self->is_compressed) {
        self->framer.input = self->input;
        self->input.length = 0;
        return true;
    }
    ZSTD_inBuffer in = {self->input.data, self->input.length, 0};
    ZSTD_outBuffer out = {buffer_reserve(&self->window, WINDOW_SIZE), WINDOW_SIZE, 0};
    for (bool may_hold_output = self->is_inside_frame; out.pos == 0 && (in.pos < in.size || may_hold_output);
         may_hold_output = false) {
        size_t hint = ZSTD_decompressStream(self->zstd, &out, &in);
        if (ZSTD_isError(hint))
            return false;
        self->is_inside_frame = hint != 0;
    }
    self->input = slice_after(self->input, in.pos);
    self->framer.input = slice_of(out.dst, out.pos);
    return true;
}

enum payload_step payload_next(struct payload *self, struct slice *event)
{
    for (;;) {
        enum frame_result result = framer_take(&self->framer, SIZE_MAX, event);
        if (result != FRAME_PARTIAL)
            return result == FRAME_WHOLE ? PAYLOAD_GAVE_EVENT : PAYLOAD_MALFORMED;
        if (!unpack(self) || self->framer.input.length > self->bytes_owed)
            return PAYLOAD_MALFORMED;
        if (self->framer.input.length == 0)
            return PAYLOAD_NEEDS_BYTES;
        self->bytes_owed -= self->framer.input.length;
    }
}

bool payload_is_complete(const struct payload *self)
{
    return self->bytes_owed == 0 && !self->is_inside_frame && !framer_is_inside_event(&self->framer);
}

void payload_free(struct payload *self)
{
    ZSTD_freeDCtx(self->zstd);
    buffer_free(&self->window);
    buffer_free(&self->framer.held);
}
