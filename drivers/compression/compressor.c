#include "drivers/compression/compressor.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

/* The fastest levels that fit their codes to the data. */
#define GZIP_LEVEL 1
#define ZSTD_LEVEL 1
#define GZIP_FRAMING_SIZE 20

struct gzip_state {
    struct isal_zstream stream;
    _Alignas(16) uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

/* Blocks that end on a byte, and of which none is final. */
static size_t write_deflate(struct compressor *self, struct slice input, uint8_t *out)
{
    if (self->gzip == NULL)
        self->gzip = NEW(struct gzip_state);
    struct isal_zstream *stream = &self->gzip->stream;
    isal_deflate_stateless_init(stream);
    stream->level = GZIP_LEVEL;
    stream->level_buf = self->gzip->tables;
    stream->level_buf_size = sizeof self->gzip->tables;
    stream->flush = FULL_FLUSH;
    stream->next_in = (uint8_t *)input.data;
    stream->avail_in = (uint32_t)input.length;
    stream->next_out = out;
    stream->avail_out = (uint32_t)FRAME_BOUND(input.length) - GZIP_FRAMING_SIZE;
    INVARIANT(isal_deflate_stateless(stream) == COMP_OK);
    return stream->total_out;
}

/* RFC 1952. */
static size_t write_gzip(struct compressor *self, struct compressed_file *file, struct slice input, bool last,
                         uint8_t *out)
{
    static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    static const uint8_t empty_final_block[] = {3, 0};
    uint8_t *end = file->has_begun ? out : mempcpy(out, header, sizeof header);
    file->has_begun = true;
    if (input.length > 0) {
        end += write_deflate(self, input, end);
        file->crc = crc32_gzip_refl(file->crc, input.data, input.length);
        file->length += (uint32_t)input.length;
    }
    if (last) {
        end = mempcpy(end, empty_final_block, sizeof empty_final_block);
        store_le32(end, file->crc);
        store_le32(end + 4, file->length);
        end += 8;
    }
    return (size_t)(end - out);
}

static size_t write_zstd(struct compressor *self, struct slice input, uint8_t *out)
{
    if (self->zstd == NULL) {
        self->zstd = ZSTD_createCCtx();
        INVARIANT(self->zstd != NULL);
        ZSTD_CCtx_setParameter(self->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
        ZSTD_CCtx_setParameter(self->zstd, ZSTD_c_checksumFlag, 1);
    }
    size_t length = ZSTD_compress2(self->zstd, out, FRAME_BOUND(input.length), input.data, input.length);
    INVARIANT(!ZSTD_isError(length));
    return length;
}

size_t compressor_write(struct compressor *self, struct compressed_file *file, struct slice input, bool last,
                        uint8_t *out)
{
    if (file->compression == COMPRESSION_GZIP)
        return write_gzip(self, file, input, last, out);
    return input.length > 0 ? write_zstd(self, input, out) : 0;
}

void compressor_free(struct compressor *self)
{
    free(self->gzip);
    ZSTD_freeCCtx(self->zstd);
    *self = (struct compressor){0};
}
