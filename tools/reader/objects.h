/* Reading from a store that may fail for a moment. */
#pragma once

#include "drivers/client/store/store.h"
#include "tools/reader/scratch.h"

/* Give a call `failure`, which it may set even if it succeeds. */
struct attempts {
    struct error *error;
    struct error failure;
    unsigned count;
};

/* After a call has failed: waits if another is worth making. If not, the failure goes to `error`. */
bool attempts_go_on(struct attempts *self);

/* -1 if it is missing, or with an error. */
int64_t object_size(struct store *store, const char *path, struct error *error);
/* Copies an object to a temporary file, which is then read with no more requests. */
bool download_object(struct store *store, const char *path, uint64_t bytes, struct scratch *copy);
