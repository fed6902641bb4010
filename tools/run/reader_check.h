/* Looks in the databases of a command line for a writer that still reads them. */
#pragma once

#include "control/handover/takeover.h"
#include "tools/cli/source_flags.h"

struct source_readers {
    struct reader_check check;
    const struct source_flags *sources;
};

/* Borrows the sources. */
struct source_readers source_readers_of(const struct source_flags *sources);
