/* A folder of Tidemark's own, in which published files wait for a reader. Paths are relative to it. Only what
 * a feed could have published is counted, listed or read. */
#pragma once

#include "drivers/disk/disk.h"
#include "frontier/schema/file_name.h"

struct spool {
    struct disk *disk; /* used for one operation at a time, by every thread that has the spool */
    const char *root;
};

struct spooled_file {
    char *path;
    uint64_t bytes;
    char *topic;     /* its table's, perhaps cut as in its name; NULL for a RESOLVED file */
    uint64_t schema; /* as in its name */
    /* Only its commit knows these, so they are 0 for a file that an earlier run left. */
    uint64_t rows;
    int64_t oldest_wall; /* no row lies outside them */
    int64_t newest_wall;
};

struct spooled_files {
    struct spooled_file *items;
    size_t count;
};

struct spool_size {
    uint64_t files;
    uint64_t bytes;
    uint64_t weight; /* the bytes, with small files rounded up so that they cannot pile up without end */
};

static inline bool is_resolved_file(const struct spooled_file *file)
{
    return is_resolved_path(file->path);
}

/* On this machine's own disk. */
static inline struct spool spool_at(const char *root)
{
    return (struct spool){&shared_disk, root};
}

struct spooled_file spooled_file_copy(const struct spooled_file *file);
void spooled_file_free(struct spooled_file *file);
uint64_t spooled_file_weight(const struct spooled_file *file);

struct spool_size spool_folder_measure(struct spool spool);
/* In name order and with no gap, also while a feed adds more. Free the files either way. */
bool spool_folder_list(struct spool spool, struct spooled_files *files, struct error *error);
void spooled_files_sort(struct spooled_files *files);
/* Among sorted ones. NULL if it is not there. */
const struct spooled_file *spooled_files_find(const struct spooled_files *files, const char *path);
void spooled_files_free(struct spooled_files *files);

/* A file's bytes, or a negative errno. */
int64_t spool_folder_size(struct spool spool, const char *path);
/* Appends the bytes from `offset` on, but no more than `most`. */
bool spool_folder_read(struct spool spool, const struct spooled_file *file, uint64_t offset, size_t most,
                       struct buffer *bytes, struct error *error);
/* Returns 0 or a negative errno. */
int spool_folder_load(struct spool spool, const char *path, struct buffer *contents);
/* A file of the spool's state, atomically and durably. Takes over the contents. */
bool spool_folder_replace(struct spool spool, const char *path, struct buffer contents, struct error *error);
bool spool_folder_unlink(struct spool spool, const char *path, struct error *error);
/* Makes removals durable. */
bool spool_folder_sync(struct spool spool, struct error *error);
/* Removes the folders of `path` that are empty, unless they are also those of `next`. */
void spool_folder_prune(struct spool spool, const char *path, const char *next);
/* With all that is in it. It follows no link and stays on one file system. */
void spool_folder_remove(const char *path);
