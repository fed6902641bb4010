/* An error for a person to read: the cause, the object and the remedy, one line for each finding. */
#pragma once

#include "frontier/memory.h"

enum error_kind {
    ERROR_NONE,
    ERROR_TRANSIENT, /* trying again may mend it */
    ERROR_FATAL,     /* someone has to act */
    ERROR_USAGE,     /* the call itself is wrong */
};

struct error {
    enum error_kind kind;
    char text[8192];
};

/* Returns false, so that a caller can fail in one statement. The arguments may point into the old text. */
bool error_set(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
