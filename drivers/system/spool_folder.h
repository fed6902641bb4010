/* A folder of Tidemark's own, in which published files wait for a reader. Paths are relative to it. */
#pragma once

#include "frontier/bytes.h"
#include "frontier/error.h"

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

/* Whether a feed could have published it. Nothing else in a spool is counted, listed or read. */
bool is_published_path(const char *path);

struct spool_size spool_folder_measure(const char *root);
/* In name order and with no gap, also while a feed adds more. Free the files either way. */
bool spool_folder_list(const char *root, struct spooled_files *files, struct error *error);
void spooled_files_free(struct spooled_files *files);

/* Appends the bytes from `offset` on, but no more than `most`. */
bool spool_folder_read(const char *root, const struct spooled_file *file, uint64_t offset, size_t most,
                       struct buffer *bytes, struct error *error);
bool spool_folder_unlink(const char *root, const char *path, struct error *error);
/* Removes the folders of `path` that are empty, unless they are also those of `next`. */
void spool_folder_prune(const char *root, const char *path, const char *next);
/* With all that is in it. It follows no link and stays on one file system. */
void spool_folder_remove(const char *path);
