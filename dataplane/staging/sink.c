#include "dataplane/staging/sink.h"

#include <inttypes.h>

#define FIRST_CAPACITY (4 * KIB)
#define BYTES_FILLING_MAX (64 * MIB)
#define BYTES_FILLING_CROWDED (BYTES_FILLING_MAX / 4 * 3)
#define WORTH_A_WRITE (16 * KIB)
#define BYTES_WAITING_MAX ((POOLED_BLOCKS - 2) * BLOCK_CAPACITY)

void sink_init(struct sink *sink, struct flusher *flusher, char *path_prefix, uint64_t file_size,
               bool async_flush)
{
    *sink = (struct sink){.flusher = flusher, .file_size = file_size, .async_flush = async_flush};
    sink->path_prefix = path_prefix;
}

void sink_free(struct sink *sink)
{
    INVARIANT(sink->open.count == 0 && sink->account.files == 0);
    VECTOR_FREE(sink->open);
    free(sink->path_prefix);
}

/* Sealing moves the last open outlet into the gap, so this runs backwards. */
void sink_seal_batch(struct sink *sink, const struct batch *batch)
{
    for (size_t place = sink->open.count; place-- > 0;)
        if (sink->open.items[place]->batch == batch)
            outlet_seal(sink->open.items[place]);
}

void sink_discard_batch(struct sink *sink, struct batch *batch)
{
    VECTOR_EACH (batched, *batch) {
        flusher_discard(sink->flusher, batched->file);
        free(batched->topic);
    }
    VECTOR_FREE(*batch);
}

void outlet_init(struct outlet *outlet, struct sink *sink, struct batch *batch, const char *topic,
                 uint64_t schema)
{
    *outlet = (struct outlet){.sink = sink, .batch = batch, .topic = text_copy(topic), .schema = schema};
}

/* Returns the block that it replaces. */
static struct block *swap_block(struct outlet *outlet, struct block *block)
{
    struct block *old = outlet->block;
    outlet->sink->bytes_filling += (block != NULL ? block->capacity : 0) - (old != NULL ? old->capacity : 0);
    outlet->block = block;
    return old;
}

static void set_block_limit(struct outlet *outlet)
{
    uint64_t file_size = outlet->sink->file_size;
    outlet->block_limit = LESSER(file_size - LESSER(outlet->file->size, file_size), BLOCK_SIZE);
}

static void open_file(struct outlet *outlet)
{
    struct sink *sink = outlet->sink;
    outlet->file = staged_file_create(text_format("%s%" PRIu64, sink->path_prefix, ++sink->files_made),
                                      sink->file_size, &sink->account);
    outlet->file->packed.compression = sink->compression;
    outlet->rows = 0;
    outlet->place = sink->open.count;
    *VECTOR_PUSH(sink->open) = outlet;
    set_block_limit(outlet);
}

static void leave_open_list(struct outlet *outlet)
{
    struct sink *sink = outlet->sink;
    struct outlet *last = sink->open.items[--sink->open.count];
    sink->open.items[last->place = outlet->place] = last;
    outlet->file = NULL;
}

void outlet_free(struct outlet *outlet)
{
    if (outlet->file != NULL) {
        block_release(&outlet->sink->flusher->blocks, swap_block(outlet, NULL));
        flusher_discard(outlet->sink->flusher, outlet->file);
        leave_open_list(outlet);
    }
    free(outlet->topic);
}

/* If a descriptor can be had the file stays open, since each file costs a sync. */
static bool can_write_part(const struct outlet *outlet)
{
    return !outlet->file->direct && flusher_can_keep_open(outlet->sink->flusher, outlet->file);
}

static void write_part(struct outlet *outlet, size_t next_capacity)
{
    struct flusher *flusher = outlet->sink->flusher;
    flusher_write(flusher, outlet->file, swap_block(outlet, block_acquire(&flusher->blocks, next_capacity)),
                  false);
    set_block_limit(outlet);
}

void outlet_make_room(struct outlet *outlet, size_t length)
{
    struct block_pool *pool = &outlet->sink->flusher->blocks;
    size_t used = outlet->block != NULL ? outlet->block->used : 0;
    /* Among many busy files, growing would only copy the rows once more before they are spilled. */
    if (used >= WORTH_A_WRITE && outlet->sink->bytes_filling > BYTES_FILLING_CROWDED &&
        can_write_part(outlet)) {
        write_part(outlet, GREATER(outlet->block->capacity, length));
        return;
    }
    /* Small steps, as capacity that stays empty counts against the sink's budget too. */
    size_t capacity =
        outlet->was_busy ? BLOCK_CAPACITY : GREATER(used + used / 4 + length + KIB, FIRST_CAPACITY);
    struct block *old = swap_block(outlet, block_acquire(pool, LESSER(capacity, BLOCK_CAPACITY)));
    if (old == NULL) {
        open_file(outlet);
        return;
    }
    memcpy(outlet->block->data, old->data, used);
    outlet->block->used = used;
    block_release(pool, old);
}

/* Hands over one whole block, and carries what ran past its end into the next. */
static void pass_block_on(struct outlet *outlet)
{
    struct flusher *flusher = outlet->sink->flusher;
    struct block *full = swap_block(outlet, block_acquire(&flusher->blocks, BLOCK_CAPACITY));
    outlet->block->used = full->used - BLOCK_SIZE;
    memcpy(outlet->block->data, full->data + BLOCK_SIZE, outlet->block->used);
    full->used = BLOCK_SIZE;
    flusher_write(flusher, outlet->file, full, false);
    set_block_limit(outlet);
}

void outlet_seal(struct outlet *outlet)
{
    struct staged_file *file = outlet->file;
    if (file == NULL)
        return;
    outlet->was_busy = file->size + outlet->block->used >= BLOCK_SIZE;
    *VECTOR_PUSH(*outlet->batch) =
        (struct batched_file){file, text_copy(outlet->topic), outlet->schema, outlet->rows};
    leave_open_list(outlet);
    flusher_write(outlet->sink->flusher, file, swap_block(outlet, NULL), true);
}

void outlet_turn_over(struct outlet *outlet)
{
    if (outlet->file->size + outlet->block->used >= outlet->sink->file_size ||
        !flusher_can_keep_open(outlet->sink->flusher, outlet->file))
        outlet_seal(outlet);
    else
        pass_block_on(outlet);
}

void outlet_append(struct outlet *outlet, struct slice row)
{
    while (row.length > OUTLET_RESERVE_MAX) {
        memcpy(outlet_reserve(outlet, OUTLET_RESERVE_MAX), row.data, OUTLET_RESERVE_MAX);
        row = slice_after(row, OUTLET_RESERVE_MAX);
        if ((outlet->block->used += OUTLET_RESERVE_MAX) >= BLOCK_SIZE)
            pass_block_on(outlet);
    }
    memcpy(outlet_reserve(outlet, row.length), row.data, row.length);
    outlet_commit(outlet, row.length);
    /* A long row may have taken a descriptor that could not be spared. */
    if (flusher_spare_descriptors(outlet->sink->flusher) < 0)
        outlet_seal(outlet);
}

/* Frees an outlet's block. */
static void spill(struct outlet *outlet)
{
    if (can_write_part(outlet))
        write_part(outlet, 0);
    else
        outlet_seal(outlet);
    outlet->was_busy = false;
}

static int by_bytes_held(const void *a, const void *b)
{
    size_t first = (*(struct outlet *const *)a)->block->used;
    size_t second = (*(struct outlet *const *)b)->block->used;
    return (first > second) - (first < second);
}

/* Sealing moves the last open outlet into the gap, which is one that has had its turn. */
static void spill_fullest(struct sink *sink)
{
    size_t goal = sink->bytes_filling / 8 * 7;
    qsort(sink->open.items, sink->open.count, sizeof(struct outlet *), by_bytes_held);
    for (size_t place = 0; place < sink->open.count; place++)
        sink->open.items[place]->place = place;
    for (size_t place = sink->open.count; place-- > 0 && sink->bytes_filling > goal;)
        spill(sink->open.items[place]);
}

bool sink_has_room(struct sink *sink)
{
    if (UNLIKELY(sink->bytes_filling > BYTES_FILLING_MAX))
        spill_fullest(sink);
    return sink->account.bytes_waiting < BYTES_WAITING_MAX &&
           sink->account.bytes_unpacked < PACKED_PER_POLL && sink->account.error.kind == ERROR_NONE &&
           (sink->async_flush || sink->account.sealed_waiting == 0);
}
