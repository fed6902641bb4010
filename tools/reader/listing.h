/* A sink's files in the order to read them in, none missed and none twice, while a feed adds more and
 * other readers delete some. All that it remembers between two rounds is the last path. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "dataplane/format/format.h"
#include "tools/reader/sorter.h"

struct listing {
    const char *root;
    struct error *error;
    /* Told, in the first round, of what is no feed's file. Names that start with a dot are passed over. */
    void (*on_stray)(void *context, const char *path, const char *fault);
    void *context;

    char path[PATH_MAX]; /* of the last file, relative to the root */
    struct file_name name;
    uint64_t rounds;
    struct sorter *paths;
};

/* Begins a round: finds the files that have appeared after the last one. */
void listing_refresh(struct listing *self);
/* Moves `path` and `name` to the round's next file, or to whatever else has a file's name. */
bool listing_next(struct listing *self);
/* Opens that file, to be read as if it were not compressed. NULL if it has been deleted, or with an error. */
FILE *listing_open(struct listing *self);
/* Closes it, with an error if it could not be read. */
void listing_close(struct listing *self, FILE *file);
void listing_free(struct listing *self);

/* "a folder", and so on, for a mode that is not a plain file's. */
const char *listing_describe_type(mode_t mode);
