/* An export's rows as CSV. This is what the commands that read such files need. */
#pragma once

#include "dataplane/format/format.h"

extern const struct format csv_format;

/* Whether each file starts with the columns' names. */
bool csv_has_header(const struct file_format *files);
