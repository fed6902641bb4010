/* What a stream's whole records do on a core: they bind slots to layouts, go to the feed's format as runs of
 * rows, and move the stream's progress. */
#pragma once

#include "dataplane/aggregator/feed_writer.h"
#include "dataplane/format/encoder.h"

struct decoder {
    struct feed_writer *writer;
    struct workspace *workspace;
    char *source_name;
    VECTOR(struct encoder) encoders; /* by slot */
    struct stream_progress progress;
};

void decoder_init(struct decoder *self, const struct command *open, struct feed_writer *writer,
                  struct workspace *workspace);
/* Drops its open chunks. */
void decoder_free(struct decoder *self);

/* Applies the whole records at the front, and moves past them. It stops after a file is sealed, so that the
 * core can cut there, or wait for the flush. False at one that is malformed or out of order. */
bool decoder_apply(struct decoder *self, struct slice *records);
/* Adds the progress since the last cut to a cut's report, if there is any. */
void decoder_report(struct decoder *self, struct report *cut);
