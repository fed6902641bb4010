#include "dataplane/staging/blocks.h"

#include <sys/mman.h>

#define SMALL_CAPACITY_MAX (128 * KIB)
#define BLOCK_STRIDE (BLOCK_CAPACITY + DISK_ALIGNMENT)
#define HUGE_PAGE_SIZE (2 * MIB)

void block_pool_init(struct block_pool *pool, struct disk *disk)
{
    size_t size = POOLED_BLOCKS * BLOCK_STRIDE;
    *pool = (struct block_pool){.memory = memory_aligned(HUGE_PAGE_SIZE, size)};
    /* With huge pages a write is one or two pieces for the device, instead of 256. */
    madvise(pool->memory, (size + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    disk->pin(disk, pool->memory, size);
    for (size_t index = POOLED_BLOCKS; index-- > 0;) {
        pool->pooled[index] = (struct block){
            .data = pool->memory + index * BLOCK_STRIDE, .capacity = BLOCK_CAPACITY, .next = pool->spare};
        pool->spare = &pool->pooled[index];
    }
}

void block_pool_free(struct block_pool *pool)
{
    free(pool->memory);
}

struct block *block_acquire(struct block_pool *pool, size_t capacity)
{
    struct block *block = pool->spare;
    if (capacity > SMALL_CAPACITY_MAX && block != NULL) {
        pool->spare = block->next;
        block->used = 0;
        block->next = NULL;
        return block;
    }
    block = NEW(struct block);
    block->capacity = capacity > SMALL_CAPACITY_MAX ? BLOCK_CAPACITY : capacity;
    block->data = capacity > SMALL_CAPACITY_MAX ? memory_aligned(DISK_ALIGNMENT, BLOCK_STRIDE)
                                                : memory_resize(NULL, capacity + BYTES_PADDING);
    return block;
}

void block_release(struct block_pool *pool, struct block *block)
{
    if ((uintptr_t)block - (uintptr_t)pool->pooled < sizeof pool->pooled) {
        block->next = pool->spare;
        pool->spare = block;
    } else {
        free(block->data);
        free(block);
    }
}
