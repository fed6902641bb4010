/* The live rows of one data file of a snapshot, as the JSON format would have them. */
#pragma once

#include "tools/reader/snapshot.h"

struct snapshot_row {
    const char *source;
    uint64_t position; /* in its file */
    struct slice object;
    struct slice key; /* an array */
};

/* Returns whether to go on. The row is valid during the call. */
typedef bool snapshot_row_taker(void *context, const struct snapshot_row *row);

/* False if the taker has had enough, or with an error, such as that the file is not as its manifest says. */
bool snapshot_read_file(const struct snapshot *snapshot, const struct iceberg_file *file, bool is_remote,
                        snapshot_row_taker *take, void *context, struct error *error);
