/* With many tables, each row would wait in turn for its plan, its file's writer, its block and its buffer.
 * This walks some rows ahead of the one that is being written, and prefetches those. */
#pragma once

#include "frontier/base/bytes.h"

#define CACHE_LINE 64

struct run;

struct lookahead {
    const uint8_t *at;
    unsigned rows;
    const struct file_writer *files[4]; /* of the last rows, as a ring */
};

void lookahead_start(struct lookahead *self, const struct run *run);
/* For each row that is written. */
void lookahead_step(struct lookahead *self, const struct run *run);
/* Before a file's writer may be freed. */
void lookahead_forget(struct lookahead *self);
