/* With many tables, each row would wait in turn for its plan, its file's writer, its block and its buffer.
 * This walks some rows ahead of the one that is being written, and prefetches those. */
#include "dataplane/format/encoder.h"

#define ROWS_AHEAD 10
#define PREFETCHED_LINES 6 /* about a plan, or a line, of seven columns */

static inline __attribute__((always_inline)) void prefetch_lines(const void *start)
{
#pragma GCC unroll 8
    for (size_t line = 0; line < PREFETCHED_LINES; line++)
        __builtin_prefetch((const char *)start + line * CACHE_LINE);
}

static const struct encoder *next_encoder(struct lookahead *self, const struct run *run)
{
    for (size_t length; (length = record_whole_length(self->at, run->end)) != 0;) {
        const uint8_t *record = self->at;
        self->at += length;
        if (record_is_row(record) && record_slot(record) < run->slots)
            return &run->encoders[record_slot(record)];
    }
    return NULL;
}

/* Each link from a row to its buffer is followed two steps after it was asked for. */
void lookahead_step(struct lookahead *self, const struct run *run)
{
    const struct encoder *encoder = next_encoder(self, run);
    const struct file_writer **place = &self->files[self->rows % COUNT_OF(self->files)];
    const struct file_writer *oldest = *place;
    const struct file_writer *middle = self->files[(self->rows + 2) % COUNT_OF(self->files)];
    self->rows++;
    *place = encoder != NULL ? encoder->file : NULL;
    if (*place != NULL) {
        __builtin_prefetch(*place);
        prefetch_lines(encoder->plan);
    }
    if (middle != NULL)
        __builtin_prefetch(middle->block);
    if (oldest != NULL && oldest->block != NULL)
        prefetch_lines(oldest->block->data + oldest->block->used);
}

void lookahead_start(struct lookahead *self, const struct run *run)
{
    *self = (struct lookahead){.at = run->at};
    while (self->rows < ROWS_AHEAD)
        lookahead_step(self, run);
}

void lookahead_forget(struct lookahead *self)
{
    memset(self->files, 0, sizeof self->files);
}
