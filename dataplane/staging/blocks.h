/* The memory that rows are encoded into and written from, for one core.
 * A busy file fills whole blocks, which the disk may have pinned. A quiet one gets by with a small buffer,
 * so that thousands of tables do not each hold a block. */
#pragma once

#include "drivers/disk/disk.h"

#define BLOCK_SIZE MIB
/* A row may run this far past a block's end; that part is then moved to the next block. */
#define BLOCK_OVERHANG (64 * KIB)
#define BLOCK_CAPACITY (BLOCK_SIZE + BLOCK_OVERHANG)
#define POOLED_BLOCKS 14
/* Among very many busy files each has a slab, from huge pages, so that a row need not wait for the TLB. */
#define SLAB_CAPACITY (32 * KIB - 3 * BYTES_PADDING) /* so that slabs start in different cache sets */

struct block {
    uint8_t *data;
    size_t used;
    size_t capacity; /* BYTES_PADDING more can be written */
    bool is_slab;
    struct block *next;
    struct disk_operation write;
};

struct block_pool {
    uint8_t *memory;
    struct block pooled[POOLED_BLOCKS];
    struct block *spare;
    VECTOR(uint8_t *) slab_pages;
    struct block *spare_slabs;
};

void block_pool_init(struct block_pool *pool, struct disk *disk);
void block_pool_free(struct block_pool *pool);

/* An empty block of at least this capacity, which is at most BLOCK_CAPACITY. One of that capacity is aligned
 * for O_DIRECT. It does not fail: each feed keeps to its budget. */
struct block *block_acquire(struct block_pool *pool, size_t capacity);
/* Slabs are kept until the pool is freed. */
struct block *block_acquire_slab(struct block_pool *pool);
void block_release(struct block_pool *pool, struct block *block);
