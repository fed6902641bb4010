/* What standard output shows of a file's line. With no topic or key beside a line, they go inside it:
 *
 *   wrapped   {"topic":T,"after":...}
 *   bare      {COLUMNS,"__crdb__":{...,"topic":T}}
 *   row       {"topic":T,"key":K,"value":V}
 *   key_only  {"topic":T,"key":K} */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/schema/output.h"

struct tail_shaper {
    enum row_envelope envelope;
    struct buffer topic; /* "topic":T; empty for a RESOLVED file */
    struct buffer scratch;
};

/* Before each file. A RESOLVED file has an empty topic. */
void tail_shaper_begin(struct tail_shaper *self, struct slice topic);
/* Takes a line with its end. False if it is no row. */
bool tail_shaper_append(struct tail_shaper *self, struct slice line, struct buffer *output);
void tail_shaper_free(struct tail_shaper *self);
