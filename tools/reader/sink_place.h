/* The sink that a reading command is given: a folder, or a prefix of a bucket. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "tools/cli/command.h"
#include "tools/reader/objects.h"

#define STATE_FLAG                                                              \
    {                                                                           \
        "state", "FOLDER", false, "with S3: the feed's state, if it is at hand" \
    }

struct sink_place {
    const char *name;  /* for messages; of a folder, its path */
    const char *state; /* the folder that has the feed's state; NULL for a bucket without --state */
    struct store *store;
    bool is_remote;
    struct download *download; /* the last, since verify reads a file twice */
};

/* Borrows the path. It has no store, and needs no closing. */
static inline struct sink_place sink_place_of_folder(const char *path)
{
    return (struct sink_place){.name = path, .state = path};
}

/* Borrows the arguments. Close it either way. */
bool sink_place_open(struct sink_place *self, const char *sink, const struct arguments *arguments,
                     struct error *error);
void sink_place_close(struct sink_place *self);
/* A file as it is stored. NULL if it is gone, or with an error. */
FILE *sink_place_open_file(const struct sink_place *self, const char *path, struct error *error);
/* Of what has that path, without following a link, or 0 if it is gone. Other trouble is left to the reading.
 */
mode_t sink_place_file_type(const struct sink_place *self, const char *path);
/* For a sink in which no published file was found. */
bool sink_place_expect_feed(const struct sink_place *self, struct error *error);

/* "a folder", and so on, for a mode that is not a plain file's. */
const char *describe_file_type(mode_t mode);
