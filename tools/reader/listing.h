/* A sink's files in the order to read them in, none missed and none twice, while a feed adds more and
 * other readers delete some. All that it remembers between two rounds is the last path. */
#pragma once

#include <limits.h>

#include "dataplane/format/format.h"
#include "tools/reader/sink_place.h"
#include "tools/reader/sorter.h"

struct listing {
    const struct sink_place *sink;
    struct error *error;
    /* Told, in the first round, of what is no feed's file. Names that start with a dot are passed over.
     * May be NULL. */
    void (*on_stray)(void *context, const char *path, const char *fault);
    void *context;
    bool follows; /* there will be more rounds, so a spread feed is read only up to its last RESOLVED */

    char path[PATH_MAX]; /* of the last file, relative to the sink */
    struct file_name name;
    uint64_t rounds;
    struct sorter *paths;
};

/* Begins a round: finds the files that have appeared after the last one. */
void listing_refresh(struct listing *self);
/* Moves `path` and `name` to the round's next file, or to whatever else has a file's name. */
bool listing_next(struct listing *self);
/* Opens that file, to be read as plain text. NULL if it has been deleted, or with an error. */
FILE *listing_open(struct listing *self);
/* Closes it, with an error if it could not be read. */
void listing_close(struct listing *self, FILE *file);
void listing_free(struct listing *self);

/* For a round through chosen files: add their paths, each with its zero, and hand the sorter over. */
struct sorter *listing_new_paths(struct error *error);
void listing_begin_again(struct listing *self, struct sorter *paths);
