/* Compresses standard input with the library alone, in the sink's pieces and at its level, and prints the
 * figures as JSON. Each piece has just been touched, as one that was just encoded would be. */
#include <stdio.h>

#include "dataplane/staging/blocks.h"
#include "drivers/compression/compressor.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

int main(int count, char **words)
{
    if (count != 2 || (strcmp(words[1], "gzip") != 0 && strcmp(words[1], "zstd") != 0)) {
        fputs("usage: compress_bench gzip|zstd < ROWS\n", stderr);
        return 2;
    }
    enum compression compression = strcmp(words[1], "gzip") == 0 ? COMPRESSION_GZIP : COMPRESSION_ZSTD;
    static uint8_t piece[BLOCK_SIZE];
    static uint8_t frame[FRAME_BOUND(BLOCK_SIZE)];
    struct compressor compressor = {0};
    size_t bytes = 0;
    size_t compressed = 0;
    int64_t spent_ns = 0;
    for (size_t length; (length = fread(piece, 1, sizeof piece, stdin)) > 0; bytes += length) {
        int64_t started_ns = clock_steady_ns();
        compressed += compressor_write_frame(&compressor, compression, slice_of(piece, length), frame);
        spent_ns += clock_steady_ns() - started_ns;
    }
    printf("{\"seconds\":%f,\"bytes\":%zu,\"compressed\":%zu}\n", (double)spent_ns / SECOND, bytes,
           compressed);
    compressor_free(&compressor);
    return 0;
}
