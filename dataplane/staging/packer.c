#include "dataplane/staging/packer.h"

_Static_assert(DISK_ALIGNMENT + FRAME_BOUND(BLOCK_SIZE) + DISK_ALIGNMENT <= BLOCK_CAPACITY,
               "a block has room for what was carried, a frame and its padding");

void packer_add(struct packer *self, struct block *block, void *owner)
{
    block->write.owner = owner;
    block->next = NULL;
    *(self->first == NULL ? &self->first : &self->last->next) = block;
    self->last = block;
}

struct block *packer_take(struct packer *self)
{
    struct block *block = self->first;
    if (block != NULL)
        self->first = block->next;
    return block;
}

struct block *packer_pack(struct packer *self, struct block_pool *pool, struct packing packing)
{
    struct buffer *carried = packing.carried;
    struct block *block = block_acquire(
        pool, packing.direct ? BLOCK_CAPACITY : carried->length + FRAME_BOUND(packing.rows.length));
    if (carried->length > 0)
        memcpy(block->data, carried->data, carried->length);
    block->used = carried->length;
    block->used += compressor_write(&self->compressor, packing.file, packing.rows, packing.last,
                                    block->data + block->used);
    size_t left_over = packing.direct && !packing.last ? block->used % DISK_ALIGNMENT : 0;
    block->used -= left_over;
    carried->length = 0;
    if (left_over > 0)
        buffer_append(carried, block->data + block->used, left_over);
    return block;
}

void packer_free(struct packer *self)
{
    compressor_free(&self->compressor);
}
