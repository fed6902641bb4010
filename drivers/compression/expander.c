#include "drivers/compression/expander.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#define PIECE_SIZE (64 * KIB)

struct expander {
    FILE *file;
    struct inflate_state *gzip; /* one of these two */
    ZSTD_DCtx *zstd;
    bool is_between_frames; /* so the file may end here */
    bool is_damaged;
    struct slice unread;
    uint8_t input[PIECE_SIZE];
};

static size_t expand_gzip(struct expander *self, char *out, size_t room)
{
    struct inflate_state *state = self->gzip;
    if (self->is_between_frames) {
        isal_inflate_reset(state);
        state->crc_flag = ISAL_GZIP;
    }
    state->next_in = (uint8_t *)self->unread.data;
    state->avail_in = (uint32_t)self->unread.length;
    state->next_out = (uint8_t *)out;
    state->avail_out = (uint32_t)room;
    self->is_damaged = isal_inflate(state) != ISAL_DECOMP_OK;
    self->is_between_frames = state->block_state == ISAL_BLOCK_FINISH;
    self->unread = slice_of(state->next_in, state->avail_in);
    return room - state->avail_out;
}

static size_t expand_zstd(struct expander *self, char *out, size_t room)
{
    ZSTD_inBuffer input = {self->unread.data, self->unread.length, 0};
    ZSTD_outBuffer output = {out, room, 0};
    size_t result = ZSTD_decompressStream(self->zstd, &output, &input);
    self->is_damaged = ZSTD_isError(result);
    self->is_between_frames = result == 0;
    self->unread = slice_after(self->unread, input.pos);
    return output.pos;
}

static ssize_t read_expanded(void *cookie, char *out, size_t room)
{
    struct expander *self = cookie;
    while (!self->is_damaged) {
        if (self->unread.length == 0)
            self->unread = slice_of(self->input, fread(self->input, 1, sizeof self->input, self->file));
        if (ferror(self->file))
            return -1;
        bool is_at_end = self->unread.length == 0;
        if (is_at_end && self->is_between_frames)
            return 0;
        size_t count = (self->gzip != NULL ? expand_gzip : expand_zstd)(self, out, LESSER(room, PIECE_SIZE));
        if (count > 0 && !self->is_damaged)
            return (ssize_t)count;
        self->is_damaged |= is_at_end && !self->is_between_frames;
    }
    errno = EBADMSG;
    return -1;
}

static int close_expanded(void *cookie)
{
    struct expander *self = cookie;
    int result = fclose(self->file);
    free(self->gzip);
    ZSTD_freeDCtx(self->zstd);
    free(self);
    return result;
}

FILE *expander_open(FILE *file, enum compression compression)
{
    if (compression == COMPRESSION_NONE)
        return file;
    struct expander *self = NEW(struct expander);
    self->file = file;
    if (compression == COMPRESSION_GZIP) {
        isal_inflate_init(self->gzip = NEW(struct inflate_state));
        self->gzip->crc_flag = ISAL_GZIP;
    } else {
        self->zstd = ZSTD_createDCtx();
    }
    FILE *expanded =
        fopencookie(self, "r", (cookie_io_functions_t){.read = read_expanded, .close = close_expanded});
    INVARIANT(expanded != NULL && (self->gzip != NULL || self->zstd != NULL));
    return expanded;
}

bool expand_frame(enum compression compression, struct slice frame, uint8_t *out, size_t length)
{
    if (compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(out, length, frame.data, frame.length) == length;
    if (compression == COMPRESSION_NONE) {
        memcpy(out, frame.data, LESSER(frame.length, length));
        return frame.length == length;
    }
    struct inflate_state *state = NEW(struct inflate_state);
    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP;
    state->next_in = (uint8_t *)frame.data;
    state->avail_in = (uint32_t)frame.length;
    state->next_out = out;
    state->avail_out = (uint32_t)length;
    bool is_whole = isal_inflate_stateless(state) == ISAL_DECOMP_OK && state->avail_out == 0;
    free(state);
    return is_whole;
}
