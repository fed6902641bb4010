/* An error for a person to read: the cause, the object and the remedy, one line for each finding. */
#pragma once

#include "frontier/base/memory.h"

enum error_kind {
    ERROR_NONE,
    ERROR_TRANSIENT, /* trying again may mend it */
    ERROR_FATAL,     /* someone has to act */
    ERROR_USAGE,     /* the call itself is wrong */
    /* Only a source's session ends in these. */
    ERROR_GAP,         /* its log no longer continues the feed; that is stored, and stands until a rescan */
    ERROR_SINK_BEHIND, /* a gap, because the feed got further than its sink knows; all sources have it */
    ERROR_REPEATABLE,  /* transient, unless it comes again with no progress between; then it is fatal */
    ERROR_UNREADABLE,  /* the same, at a place in the log, which a rescan leaves behind */
};

struct error {
    enum error_kind kind;
    char text[8192];
};

/* Returns false, so that a caller can fail in one statement. The arguments may point into the old text. */
bool error_set(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
