#include "dataplane/format/format.h"

#define FORMATS(ENTRY)                   \
    ENTRY(json_format) /* the default */ \
    ENTRY(csv_format)                    \
    ENTRY(parquet_format)                \
    ENTRY(iceberg_format)

#define DECLARATION(entry) extern const struct format entry;
#define ADDRESS(entry) &(entry),

FORMATS(DECLARATION)
const struct format *const formats[] = {FORMATS(ADDRESS) NULL};
