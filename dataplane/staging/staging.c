#include "dataplane/staging/staging.h"

#include <inttypes.h>

#define FIRST_CAPACITY (4 * KIB)
#define BYTES_FILLING_MAX (64 * MIB)
#define BYTES_FILLING_CROWDED (BYTES_FILLING_MAX / 4 * 3)
#define FILES_FOR_SLABS 256 /* fewer can each grow to a larger block */
#define BUSIEST_FILES 32    /* the budget has whole blocks for about so many */
#define WORTH_A_WRITE (16 * KIB)
#define BYTES_WAITING_MAX ((POOLED_BLOCKS - 2) * BLOCK_CAPACITY)

void staging_init(struct staging *staging, struct flusher *flusher, char *path_prefix, uint64_t file_size,
                  bool async_flush)
{
    *staging = (struct staging){.flusher = flusher, .file_size = file_size, .async_flush = async_flush};
    staging->path_prefix = path_prefix;
}

void staging_free(struct staging *staging)
{
    INVARIANT(staging->open.count == 0 && staging->account.files == 0);
    VECTOR_FREE(staging->open);
    free(staging->path_prefix);
}

/* Sealing moves the last open file writer into the gap, so this runs backwards. */
void staging_seal(struct staging *staging, const struct sealed_files *sealed)
{
    for (size_t place = staging->open.count; place-- > 0;)
        if (staging->open.items[place]->sealed == sealed)
            file_writer_seal(staging->open.items[place]);
}

void staging_discard(struct staging *staging, struct sealed_files *sealed)
{
    VECTOR_EACH (each, *sealed) {
        flusher_discard(staging->flusher, each->file);
        free(each->topic);
    }
    VECTOR_FREE(*sealed);
}

void file_writer_init(struct file_writer *writer, struct staging *staging, struct sealed_files *sealed,
                      const char *topic, uint64_t schema)
{
    *writer = (struct file_writer){
        .staging = staging, .sealed = sealed, .topic = text_copy(topic), .schema = schema};
}

/* Returns the block that it replaces. */
static struct block *swap_block(struct file_writer *writer, struct block *block)
{
    struct block *old = writer->block;
    writer->staging->bytes_filling +=
        (block != NULL ? block->capacity : 0) - (old != NULL ? old->capacity : 0);
    writer->block = block;
    return old;
}

static void set_block_limit(struct file_writer *writer)
{
    uint64_t file_size = writer->staging->file_size;
    writer->block_limit = LESSER(file_size - LESSER(writer->file->size, file_size), BLOCK_SIZE);
}

static void open_file(struct file_writer *writer)
{
    struct staging *staging = writer->staging;
    writer->file = staged_file_create(text_format("%s%" PRIu64, staging->path_prefix, ++staging->files_made),
                                      staging->file_size, &staging->account);
    writer->file->packed.compression = staging->compression;
    writer->rows = 0;
    writer->place = staging->open.count;
    *VECTOR_PUSH(staging->open) = writer;
    set_block_limit(writer);
}

static void leave_open_list(struct file_writer *writer)
{
    struct staging *staging = writer->staging;
    struct file_writer *last = staging->open.items[--staging->open.count];
    staging->open.items[last->place = writer->place] = last;
    writer->file = NULL;
}

static void finish_file(struct file_writer *writer)
{
    if (writer->staging->finish != NULL)
        writer->staging->finish(writer);
}

void file_writer_free(struct file_writer *writer)
{
    if (writer->file != NULL) {
        finish_file(writer);
        block_release(&writer->staging->flusher->blocks, swap_block(writer, NULL));
        flusher_discard(writer->staging->flusher, writer->file);
        leave_open_list(writer);
    }
    free(writer->topic);
}

/* If a descriptor can be had the file stays open, since each file costs a sync. A recoder holds memory of its
 * own, so its file does not. */
static bool can_write_part(const struct file_writer *writer)
{
    return !writer->file->direct && writer->file->recoder == NULL &&
           flusher_can_keep_open(writer->staging->flusher, writer->file);
}

static void write_part(struct file_writer *writer, struct block *next)
{
    flusher_write(writer->staging->flusher, writer->file, swap_block(writer, next), false);
    set_block_limit(writer);
}

/* For a file that holds `used` bytes. */
static struct block *larger_block(const struct file_writer *writer, size_t used, size_t length)
{
    const struct staging *staging = writer->staging;
    struct block_pool *pool = &staging->flusher->blocks;
    if (writer->was_busy)
        return block_acquire(pool, BLOCK_CAPACITY);
    if (staging->open.count > FILES_FOR_SLABS && staging->bytes_filling < BYTES_FILLING_CROWDED &&
        used >= FIRST_CAPACITY && used + length <= SLAB_CAPACITY)
        return block_acquire_slab(pool);
    /* Small steps, as capacity that stays empty counts against the feed's budget too. */
    return block_acquire(pool, CLAMPED(used + used / 4 + length + KIB, FIRST_CAPACITY, BLOCK_CAPACITY));
}

/* Among many busy files, growing would only copy the rows once more before they are spilled. So this gives
 * the block to go on in after a write, or else NULL. A file that is far busier than the rest outgrows its
 * slab. */
static struct block *block_after_write(const struct file_writer *writer, size_t length)
{
    const struct staging *staging = writer->staging;
    struct block_pool *pool = &staging->flusher->blocks;
    if (writer->block->used < WORTH_A_WRITE || !can_write_part(writer))
        return NULL;
    if (writer->block->is_slab && length <= SLAB_CAPACITY &&
        staging->rooms_made - writer->last_room > BUSIEST_FILES)
        return block_acquire_slab(pool);
    return staging->bytes_filling > BYTES_FILLING_CROWDED
               ? block_acquire(pool, GREATER(writer->block->capacity, length))
               : NULL;
}

void file_writer_make_room(struct file_writer *writer, size_t length)
{
    struct block_pool *pool = &writer->staging->flusher->blocks;
    size_t used = writer->block != NULL ? writer->block->used : 0;
    struct block *next = used > 0 ? block_after_write(writer, length) : NULL;
    writer->last_room = ++writer->staging->rooms_made;
    if (next != NULL) {
        write_part(writer, next);
        return;
    }
    struct block *old = swap_block(writer, larger_block(writer, used, length));
    if (old == NULL) {
        open_file(writer);
        return;
    }
    memcpy(writer->block->data, old->data, used);
    writer->block->used = used;
    block_release(pool, old);
}

/* Hands over one whole block, and carries what ran past its end into the next. */
static void pass_block_on(struct file_writer *writer)
{
    struct flusher *flusher = writer->staging->flusher;
    struct block *full = swap_block(writer, block_acquire(&flusher->blocks, BLOCK_CAPACITY));
    writer->block->used = full->used - BLOCK_SIZE;
    memcpy(writer->block->data, full->data + BLOCK_SIZE, writer->block->used);
    full->used = BLOCK_SIZE;
    flusher_write(flusher, writer->file, full, false);
    set_block_limit(writer);
}

void file_writer_seal(struct file_writer *writer)
{
    struct staged_file *file = writer->file;
    if (file == NULL)
        return;
    finish_file(writer);
    writer->was_busy = file->size + writer->block->used >= BLOCK_SIZE;
    *VECTOR_PUSH(*writer->sealed) =
        (struct sealed_file){file, text_copy(writer->topic), writer->schema, writer->rows};
    leave_open_list(writer);
    flusher_write(writer->staging->flusher, file, swap_block(writer, NULL), true);
}

void file_writer_turn_over(struct file_writer *writer)
{
    if (writer->file->size + writer->block->used >= writer->staging->file_size ||
        !flusher_can_keep_open(writer->staging->flusher, writer->file))
        file_writer_seal(writer);
    else
        pass_block_on(writer);
}

void file_writer_put(struct file_writer *writer, struct slice bytes)
{
    while (bytes.length > 0) {
        size_t length = LESSER(bytes.length, FILE_RESERVE_MAX);
        memcpy(file_writer_reserve(writer, length), bytes.data, length);
        bytes = slice_after(bytes, length);
        if ((writer->block->used += length) >= BLOCK_SIZE)
            pass_block_on(writer);
    }
}

void file_writer_append(struct file_writer *writer, struct slice row)
{
    for (; row.length > FILE_RESERVE_MAX; row = slice_after(row, FILE_RESERVE_MAX))
        file_writer_put(writer, slice_of(row.data, FILE_RESERVE_MAX));
    memcpy(file_writer_reserve(writer, row.length), row.data, row.length);
    file_writer_commit(writer, row.length);
    /* A long row may have taken a descriptor that could not be spared. */
    if (flusher_spare_descriptors(writer->staging->flusher) < 0)
        file_writer_seal(writer);
}

/* Frees a file writer's block. */
static void spill(struct file_writer *writer)
{
    if (can_write_part(writer))
        write_part(writer, block_acquire(&writer->staging->flusher->blocks, 0));
    else
        file_writer_seal(writer);
    writer->was_busy = false;
}

static int by_bytes_held(const void *a, const void *b)
{
    size_t first = (*(struct file_writer *const *)a)->block->used;
    size_t second = (*(struct file_writer *const *)b)->block->used;
    return (first > second) - (first < second);
}

/* Sealing moves the last open file writer into the gap, which is one that has had its turn. */
static void spill_fullest(struct staging *staging)
{
    size_t goal = staging->bytes_filling / 8 * 7;
    qsort(staging->open.items, staging->open.count, sizeof(struct file_writer *), by_bytes_held);
    for (size_t place = 0; place < staging->open.count; place++)
        staging->open.items[place]->place = place;
    for (size_t place = staging->open.count; place-- > 0 && staging->bytes_filling > goal;)
        spill(staging->open.items[place]);
}

bool staging_has_room(struct staging *staging)
{
    if (UNLIKELY(staging->bytes_filling > BYTES_FILLING_MAX))
        spill_fullest(staging);
    return staging->account.bytes_waiting < BYTES_WAITING_MAX &&
           staging->account.bytes_unpacked < PACKED_PER_POLL && staging->account.error.kind == ERROR_NONE &&
           (staging->async_flush || staging->account.sealed_waiting == 0);
}
