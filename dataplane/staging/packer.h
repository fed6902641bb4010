/* Compresses the blocks of all of one core's files, in the order in which they were filled. Each block
 * is compressed by itself, so an open file holds no compressor's state. */
#pragma once

#include "dataplane/staging/blocks.h"
#include "drivers/compression/compressor.h"

/* All zeros is ready. */
struct packer {
    struct compressor compressor;
    struct block *first;
    struct block *last;
};

struct packing {
    struct compressed_file *file;
    struct slice rows;      /* at most BLOCK_SIZE */
    struct buffer *carried; /* what the file's last frame left over, and then what this one does */
    bool direct;            /* so all but the last block must end at a multiple of DISK_ALIGNMENT */
    bool last;
};

/* In place of compression, for a file whose format makes its bytes of the staged ones. */
struct recoder {
    /* Takes the next rows, which may end anywhere, and appends any amount to `carried`. */
    void (*recode)(struct recoder *self, struct compressor *compressor, struct packing packing);
    void (*destroy)(struct recoder *self);
};

/* The owner is kept in the block's `write`. */
void packer_add(struct packer *self, struct block *block, void *owner);
/* NULL if none waits. */
struct block *packer_take(struct packer *self);
/* Returns a block with the file's next bytes, which may be none. */
struct block *packer_pack(struct packer *self, struct block_pool *pool, struct packing packing);
void packer_free(struct packer *self);
