/* What standard output shows of a file's line. With no topic or key beside a line, they go inside it:
 *
 *   wrapped   {"topic":T,"after":...}
 *   bare      {COLUMNS,"__crdb__":{...,"topic":T}}
 *   row       {"topic":T,"key":K,"value":V}
 *   key_only  {"topic":T,"key":K} */
#pragma once

#include "dataplane/format/reader.h"

bool tail_line_print(struct line_printer *self, struct slice line, struct buffer *output);
