/* Releases what a feed holds in a source when its state cannot say what that is. */
#pragma once

#include "tools/cli/source_flags.h"

struct hold_search {
    const char *name; /* of the hold; or NULL, and then: */
    const char *sink; /* the feed's label */
    uint64_t feed_id; /* 0 unless a checkpoint gave these two */
    uint32_t source_id;
    const char *preface; /* why there is no state, for the error if nothing is found */
    struct source_settings settings;
};

/* Releases the one hold that fits. It does not choose between several, nor release one that is in use. */
bool drop_hold(const struct source_driver *driver, const char *url, const struct hold_search *search,
               struct error *error);
