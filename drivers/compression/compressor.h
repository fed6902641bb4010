/* Compresses files piece by piece, with ISA-L or libzstd. No piece refers to another, so one compressor
 * serves any number of files.
 *
 * A zstd file has a frame for each piece. A gzip file is one member: some readers stop after the first, and
 * DuckDB 1.5 does so silently when one ends near the end of its buffer. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/schema/output.h"

/* All zeros is ready. Each library's memory is allocated on its first use. */
struct compressor {
    struct gzip_state *gzip;
    struct ZSTD_CCtx_s *zstd;
};

/* All that is kept of a file between its pieces. It starts with only its compression set. */
struct compressed_file {
    enum compression compression;
    bool has_begun;
    uint32_t crc;
    uint32_t length; /* modulo 2^32, as gzip has it */
};

/* The most that a piece of `length` bytes becomes. */
#define FRAME_BOUND(length) ((length) + (length) / 128 + 512)

/* Writes a file's next piece, which may be empty, into FRAME_BOUND bytes. Returns how many it took. */
size_t compressor_write(struct compressor *self, struct compressed_file *file, struct slice input, bool last,
                        uint8_t *out);
void compressor_free(struct compressor *self);

/* A whole file of one piece. */
static inline size_t compressor_write_frame(struct compressor *self, enum compression compression,
                                            struct slice input, uint8_t *out)
{
    struct compressed_file file = {compression, false, 0, 0};
    return compressor_write(self, &file, input, true, out);
}
