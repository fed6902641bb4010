/* One feed's staged files on one core. Rows go into file writers; a file writer fills one file after another
 * and adds each to a list as it is sealed. */
#pragma once

#include "dataplane/staging/flusher.h"

/* The most that file_writer_reserve gives at once. */
#define FILE_RESERVE_MAX BLOCK_OVERHANG

struct sealed_file {
    struct staged_file *file;
    char *topic;
    uint64_t schema;
    uint64_t rows;
};

/* Sealed files, in the order in which they were sealed. */
struct sealed_files {
    struct sealed_file *items;
    size_t count;
};

struct file_writer {
    struct block *block; /* NULL while no file is open */
    size_t block_limit;  /* at this much in the block, the block or the file is full */
    uint64_t rows;
    struct staged_file *file;
    struct staging *staging;
    struct sealed_files *sealed;
    char *topic;
    uint64_t schema;
    size_t place;       /* among the feed's open writers */
    uint64_t last_room; /* the feed's `rooms_made` when it last got a block */
    void *held;         /* for a format that holds back parts of the open file; see `finish` */
    bool was_busy;      /* its last file filled a block, so the next starts with a whole one */
};

struct staging {
    struct flusher *flusher;
    char *path_prefix;            /* a file's path is this and a number */
    uint64_t file_size;           /* of rows, before compression */
    enum compression compression; /* none, unless it is set before the first row */
    /* If it is set, it is called just before a file is sealed or discarded, and may put more into it. */
    void (*finish)(struct file_writer *writer);
    bool async_flush;
    uint64_t files_made;
    uint64_t rooms_made;  /* by file_writer_make_room */
    size_t bytes_filling; /* the capacity of the open writers' blocks */
    VECTOR(struct file_writer *) open;
    struct flush_account account;
};

void staging_init(struct staging *staging, struct flusher *flusher, char *path_prefix, uint64_t file_size,
                  bool async_flush);
/* Once its file writers are freed and its account has no files. */
void staging_free(struct staging *staging);
/* False is back-pressure. When open files hold too much memory, this writes the fullest out. */
bool staging_has_room(struct staging *staging);
/* Seals the open files that belong in `sealed`. */
void staging_seal(struct staging *staging, const struct sealed_files *sealed);
void staging_discard(struct staging *staging, struct sealed_files *sealed);

void file_writer_init(struct file_writer *writer, struct staging *staging, struct sealed_files *sealed,
                      const char *topic, uint64_t schema);
/* Discards its open file. */
void file_writer_free(struct file_writer *writer);
void file_writer_seal(struct file_writer *writer);
/* Bytes that are no row. They open a file if none is open, and never seal it. */
void file_writer_put(struct file_writer *writer, struct slice bytes);
/* A row of any length. */
void file_writer_append(struct file_writer *writer, struct slice row);

void file_writer_make_room(struct file_writer *writer, size_t length);
void file_writer_turn_over(struct file_writer *writer);

/* Where a row of up to `length` bytes can be written in place. */
static inline uint8_t *file_writer_reserve(struct file_writer *writer, size_t length)
{
    if (UNLIKELY(writer->block == NULL || writer->block->capacity - writer->block->used < length))
        file_writer_make_room(writer, length);
    return writer->block->data + writer->block->used;
}

/* The same, or NULL if that would take more memory or a new file. */
static inline uint8_t *file_writer_room(const struct file_writer *writer, size_t length)
{
    const struct block *block = writer->block;
    bool fits = block != NULL && length <= LESSER(block->capacity - block->used, FILE_RESERVE_MAX);
    return fits ? block->data + block->used : NULL;
}

static inline void file_writer_commit(struct file_writer *writer, size_t length)
{
    writer->rows++;
    if (UNLIKELY((writer->block->used += length) >= writer->block_limit))
        file_writer_turn_over(writer);
}
