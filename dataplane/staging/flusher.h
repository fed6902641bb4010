/* Takes staged files to the disk for one core, without ever waiting for it.
 *
 * A file that fills a block is written with O_DIRECT into space allocated ahead, and cut to length at the
 * end. One that starts with less takes buffered writes. Either is then synced and closed. A failed operation
 * is never tried again: the file and its feed have failed.
 *
 * The blocks of a compressed file first wait for the core's one packer, which does a few in each poll. */
#pragma once

#include "dataplane/staging/packer.h"

/* A few milliseconds of work, so that acks go out between. A feed takes no more rows while this much waits.
 */
#define PACKED_PER_POLL (2 * BLOCK_SIZE)

/* What the files of one feed have in common. The flusher writes it, and the feed reads it. */
struct flush_account {
    size_t bytes_waiting;  /* the capacity of blocks that were handed over and are not written yet */
    size_t bytes_unpacked; /* the rows in those that wait to be compressed */
    unsigned sealed_waiting;
    unsigned files; /* that exist in memory */
    struct error error;
};

enum file_stage {
    FILE_UNOPENED,
    FILE_WRITING,
    FILE_CUT,
    FILE_SYNCED,
    FILE_CLOSED,
    FILE_REMOVED,
};

struct staged_file {
    char *path;
    struct flush_account *account;
    uint64_t expected_size;
    struct compressed_file packed;
    struct recoder *recoder; /* NULL, unless a format sets it before the first block; the file owns it */

    enum file_stage stage;
    bool sealed;
    bool discarded;
    bool failed;
    bool direct;
    bool nears_size_limit;
    bool queued; /* for a descriptor */
    int descriptor;
    uint64_t size;         /* of the blocks handed over */
    uint64_t stored;       /* of what they have become on their way to the disk */
    uint64_t checksum;     /* likewise */
    struct hasher *hasher; /* of what follows the last multiple of BLOCK_SIZE, until that is whole */
    uint64_t submitted;    /* of those given to the disk */
    uint64_t allocated;
    struct buffer carried; /* the end of the last frame, which fell short of a boundary for O_DIRECT */
    unsigned unpacked;     /* its blocks that wait for the packer */
    unsigned in_flight;
    bool stepping; /* `step` is in flight */
    struct disk_operation step;
    struct block *first_block;
    struct block *last_block;
    struct staged_file *next_queued;
};

struct flusher {
    struct disk *disk;
    struct block_pool blocks;
    struct packer packer;
    unsigned descriptors_max;
    unsigned descriptors;
    unsigned unsealed_on_disk; /* files that hold a descriptor, or will, until they are sealed */
    struct staged_file *first_queued;
    struct staged_file *last_queued;
    unsigned in_flight;
    struct disk_operation *first_deferred; /* beyond the disk's depth */
    struct disk_operation *last_deferred;
};

void flusher_init(struct flusher *self, struct disk *disk, unsigned descriptors_max);
void flusher_free(struct flusher *self);
/* Returns the operations that finished, and the blocks that it compressed. */
unsigned flusher_poll(struct flusher *self);

/* Takes over the path. Nothing happens on disk until the first block. */
struct staged_file *staged_file_create(char *path, uint64_t expected_size, struct flush_account *account);
/* How many more files may stay open on disk, which can be negative. Some descriptors are kept for sealed
 * files, which are sure to give them back. */
int flusher_spare_descriptors(const struct flusher *self);
bool flusher_can_keep_open(const struct flusher *self, const struct staged_file *file);
/* Hands over a block. Once a file is direct, only the last, which seals it, may hold less than BLOCK_SIZE. */
void flusher_write(struct flusher *self, struct staged_file *file, struct block *block, bool last);

/* Continues a file's checksum, which starts at 0, over bytes that start at a multiple of BLOCK_SIZE. */
uint64_t staged_checksum(uint64_t checksum, struct slice bytes);

static inline bool staged_file_is_durable(const struct staged_file *file)
{
    return file->stage == FILE_CLOSED && !file->failed && !file->discarded;
}

/* Frees a durable file's memory, and leaves it on disk. */
void staged_file_forget(struct staged_file *file);
/* Removes a file from the disk and from memory, as soon as its operations have finished. */
void flusher_discard(struct flusher *self, struct staged_file *file);
