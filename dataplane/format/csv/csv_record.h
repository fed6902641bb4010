/* One record of a CSV file, held to RFC 4180. */
#pragma once

#include "dataplane/format/reader.h"

/* False at the file's end. */
bool csv_record_read(struct plain_row *self, FILE *file);
