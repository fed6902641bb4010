/* A folder of Tidemark's own, in which published files wait for a reader. Paths are relative to it. Only what
 * a feed could have published is counted, listed or read. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"
#include "frontier/schema/file_name.h"

struct spooled_file {
    char *path;
    uint64_t bytes;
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

struct spool_size spool_folder_measure(const char *root);
/* In name order and with no gap, also while a feed adds more. Free the files either way. */
bool spool_folder_list(const char *root, struct spooled_files *files, struct error *error);
void spooled_files_sort(struct spooled_files *files);
/* Among sorted ones. NULL if it is not there. */
const struct spooled_file *spooled_files_find(const struct spooled_files *files, const char *path);
void spooled_files_free(struct spooled_files *files);

/* A file's bytes, or a negative errno. */
int64_t spool_folder_size(const char *root, const char *path);
/* Appends the bytes from `offset` on, but no more than `most`. */
bool spool_folder_read(const char *root, const struct spooled_file *file, uint64_t offset, size_t most,
                       struct buffer *bytes, struct error *error);
bool spool_folder_unlink(const char *root, const char *path, struct error *error);
/* Makes removals durable. It syncs the whole file system, and so is for rare use. */
bool spool_folder_sync(const char *root, struct error *error);
/* Removes the folders of `path` that are empty, unless they are also those of `next`. */
void spool_folder_prune(const char *root, const char *path, const char *next);
/* With all that is in it. It follows no link and stays on one file system. */
void spool_folder_remove(const char *path);
