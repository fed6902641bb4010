/* Makes whole frames: gzip members by ISA-L, or zstd frames, each with its checksum. Nothing is kept from
 * one to the next, so one compressor serves any number of files, and a file is its frames end to end. */
#pragma once

#include "frontier/bytes.h"
#include "frontier/form.h"

/* All zeros is ready. Each library's memory is allocated on its first use. */
struct compressor {
    struct gzip_state *gzip;
    struct ZSTD_CCtx_s *zstd;
};

/* The most that the frame of `length` bytes takes. */
#define FRAME_BOUND(length) ((length) + (length) / 128 + 512)

/* Into FRAME_BOUND bytes. Returns the frame's length. */
size_t compressor_write_frame(struct compressor *self, enum compression compression, struct slice input,
                              uint8_t *out);
void compressor_free(struct compressor *self);
