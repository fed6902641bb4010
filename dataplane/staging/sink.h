/* One feed's staged files on one core. Rows go into outlets; an outlet fills one file after another and
 * adds each to a batch as it is sealed. */
#pragma once

#include "dataplane/staging/flusher.h"

/* The most that outlet_reserve gives at once. */
#define OUTLET_RESERVE_MAX BLOCK_OVERHANG

struct batched_file {
    struct staged_file *file;
    char *topic;
    uint64_t schema;
    uint64_t rows;
};

/* Sealed files, in the order in which they were sealed. */
struct batch {
    struct batched_file *items;
    size_t count;
};

struct outlet {
    struct block *block; /* NULL while no file is open */
    size_t block_limit;  /* at this much in the block, the block or the file is full */
    uint64_t rows;
    struct staged_file *file;
    struct sink *sink;
    struct batch *batch;
    char *topic;
    uint64_t schema;
    size_t place;  /* among the sink's open outlets */
    bool was_busy; /* its last file filled a block, so the next starts with a whole one */
};

struct sink {
    struct flusher *flusher;
    char *path_prefix;            /* a file's path is this and a number */
    uint64_t file_size;           /* of rows, before compression */
    enum compression compression; /* none, unless it is set before the first row */
    bool async_flush;
    uint64_t files_made;
    size_t bytes_filling; /* the capacity of the open outlets' blocks */
    VECTOR(struct outlet *) open;
    struct flush_account account;
};

void sink_init(struct sink *sink, struct flusher *flusher, char *path_prefix, uint64_t file_size,
               bool async_flush);
/* Once its outlets are freed and its account has no files. */
void sink_free(struct sink *sink);
/* False is back-pressure. When open files hold too much memory, this writes the fullest out. */
bool sink_has_room(struct sink *sink);
/* Seals the open files that belong in `batch`. */
void sink_seal_batch(struct sink *sink, const struct batch *batch);
void sink_discard_batch(struct sink *sink, struct batch *batch);

void outlet_init(struct outlet *outlet, struct sink *sink, struct batch *batch, const char *topic,
                 uint64_t schema);
/* Discards its open file. */
void outlet_free(struct outlet *outlet);
void outlet_seal(struct outlet *outlet);
/* A row of any length. */
void outlet_append(struct outlet *outlet, struct slice row);

void outlet_make_room(struct outlet *outlet, size_t length);
void outlet_turn_over(struct outlet *outlet);

/* Where a row of up to `length` bytes can be written in place. */
static inline uint8_t *outlet_reserve(struct outlet *outlet, size_t length)
{
    if (UNLIKELY(outlet->block == NULL || outlet->block->capacity - outlet->block->used < length))
        outlet_make_room(outlet, length);
    return outlet->block->data + outlet->block->used;
}

/* The same, or NULL if that would take more memory or a new file. */
static inline uint8_t *outlet_room(const struct outlet *outlet, size_t length)
{
    const struct block *block = outlet->block;
    bool fits = block != NULL && length <= LESSER(block->capacity - block->used, OUTLET_RESERVE_MAX);
    return fits ? block->data + block->used : NULL;
}

static inline void outlet_commit(struct outlet *outlet, size_t length)
{
    outlet->rows++;
    if (UNLIKELY((outlet->block->used += length) >= outlet->block_limit))
        outlet_turn_over(outlet);
}
