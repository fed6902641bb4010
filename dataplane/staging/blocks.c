#include "dataplane/staging/blocks.h"

#include <sys/mman.h>

#define SMALL_CAPACITY_MAX (128 * KIB)
#define BLOCK_STRIDE (BLOCK_CAPACITY + DISK_ALIGNMENT)
#define SLAB_STRIDE (SLAB_CAPACITY + BYTES_PADDING)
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
    for (struct block *slab; (slab = pool->spare_slabs) != NULL; free(slab))
        pool->spare_slabs = slab->next;
    VECTOR_EACH (page, pool->slab_pages)
        free(*page);
    VECTOR_FREE(pool->slab_pages);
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

static void add_slabs(struct block_pool *pool)
{
    uint8_t *page = *VECTOR_PUSH(pool->slab_pages) = memory_aligned(HUGE_PAGE_SIZE, HUGE_PAGE_SIZE);
    madvise(page, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    for (size_t index = 0; index < HUGE_PAGE_SIZE / SLAB_STRIDE; index++) {
        struct block *slab = NEW(struct block);
        *slab =
            (struct block){.data = page + index * SLAB_STRIDE, .capacity = SLAB_CAPACITY, .is_slab = true};
        block_release(pool, slab);
    }
}

struct block *block_acquire_slab(struct block_pool *pool)
{
    if (pool->spare_slabs == NULL)
        add_slabs(pool);
    struct block *slab = pool->spare_slabs;
    pool->spare_slabs = slab->next;
    slab->used = 0;
    slab->next = NULL;
    return slab;
}

void block_release(struct block_pool *pool, struct block *block)
{
    if ((uintptr_t)block - (uintptr_t)pool->pooled < sizeof pool->pooled) {
        block->next = pool->spare;
        pool->spare = block;
    } else if (block->is_slab) {
        block->next = pool->spare_slabs;
        pool->spare_slabs = block;
    } else {
        free(block->data);
        free(block);
    }
}
