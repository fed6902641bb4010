/* A temporary file in TMPDIR that has no name, so it is gone however the process ends.
 * It is made at the first write. The first failure is kept in `error`, and later calls do nothing. */
#pragma once

#include <stdio.h>

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

struct scratch {
    struct error *error;
    int descriptor;
    uint64_t length;
};

struct scratch scratch_new(struct error *error);
void scratch_free(struct scratch *self);
void scratch_write(struct scratch *self, uint64_t offset, struct slice bytes);
/* What was never written reads as zeros. */
void scratch_read(struct scratch *self, uint64_t offset, void *bytes, size_t length);
/* To read what was written from its start, one at a time. NULL with an error. */
FILE *scratch_open_file(struct scratch *self);

static inline bool has_failed(const struct error *error)
{
    return error->kind != ERROR_NONE;
}
