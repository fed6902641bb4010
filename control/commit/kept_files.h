/* State files whose bytes are kept in memory. */
#pragma once

#include "frontier/base/bytes.h"

/* Of .tidemark/. */
struct kept_file {
    char *name;
    struct buffer contents;
};

struct kept_files {
    struct kept_file *items;
    size_t count;
};

/* Takes over the file. */
void kept_files_set(struct kept_files *files, size_t place, struct kept_file file);
void kept_files_free(struct kept_files *files);
