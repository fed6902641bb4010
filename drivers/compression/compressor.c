#include "drivers/compression/compressor.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

/* The fastest levels that fit their codes to the data. */
#define GZIP_LEVEL 1
#define ZSTD_LEVEL 1

struct gzip_state {
    struct isal_zstream stream;
    _Alignas(16) uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

static size_t write_gzip(struct compressor *self, struct slice input, uint8_t *out)
{
    if (self->gzip == NULL)
        self->gzip = NEW(struct gzip_state);
    struct isal_zstream *stream = &self->gzip->stream;
    isal_deflate_stateless_init(stream);
    stream->level = GZIP_LEVEL;
    stream->level_buf = self->gzip->tables;
    stream->level_buf_size = sizeof self->gzip->tables;
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)input.data;
    stream->avail_in = (uint32_t)input.length;
    stream->next_out = out;
    stream->avail_out = (uint32_t)FRAME_BOUND(input.length);
    INVARIANT(isal_deflate_stateless(stream) == COMP_OK);
    return stream->total_out;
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

size_t compressor_write_frame(struct compressor *self, enum compression compression, struct slice input,
                              uint8_t *out)
{
    return compression == COMPRESSION_GZIP ? write_gzip(self, input, out) : write_zstd(self, input, out);
}

void compressor_free(struct compressor *self)
{
    free(self->gzip);
    ZSTD_freeCCtx(self->zstd);
    *self = (struct compressor){0};
}
