/* Writes a folder's rows, each with its topic, and its resolved lines to standard output as they appear.
 * It has a thread of its own, so a reader that is slow stops only the deleting of files. */
#pragma once

#include "frontier/base/error.h"
#include "frontier/schema/output.h"

/* With `consume` it starts at the oldest file and deletes each once it is written out; only one process can
 * do that at a time, and a file that is lost ends it. Without, it starts after the newest. */
struct tail *tail_start(const char *folder, bool consume, enum row_envelope envelope, struct error *error);
/* The reader has closed its end, or a file could not be read. */
bool tail_has_ended(const struct tail *self);

enum tail_ending {
    TAIL_DRAIN,      /* write all that is there, however long the reader takes, unless a signal comes */
    TAIL_DRAIN_SOON, /* the same, unless the reader stalls */
    TAIL_STOP,       /* write only the rest of the file in hand, unless the reader stalls */
};

/* Ends it. A closed pipe is no error, and an error that is already set stays. */
void tail_finish(struct tail *self, enum tail_ending ending, int signals, struct error *error);
