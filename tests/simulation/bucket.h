/* A remote sink. It must be given every published file, in order and unchanged; one may come again. */
#pragma once

#include "control/sinks/sink.h"
#include "tests/simulation/object_store.h"

struct bucket {
    struct object_store store;
    size_t files_taken;   /* of the checker's */
    size_t files_excused; /* so many may be missing, as a rescan has made their loss good */
};

extern const struct sink_kind bucket_sink;
/* It holds its feed. The checker sees its files when they arrive, and not in the spool. */
extern const struct sink_kind keeping_bucket_sink;

/* The one that BUCKET_URI names, until the next call. */
void bucket_serve(struct bucket *bucket);
/* Whether it has all that was published. */
bool bucket_is_complete(const struct bucket *self);
