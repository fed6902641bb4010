/* One record of a CSV file, held to RFC 4180. */
#pragma once

#include <stdio.h>

#include "frontier/base/bytes.h"

/* All zeros is ready. */
struct csv_record {
    struct buffer text; /* as it is in the file, with its line end */
    size_t fields;
    const char *fault; /* NULL if it is well formed */
};

/* False at the file's end. */
bool csv_record_read(struct csv_record *self, FILE *file);
