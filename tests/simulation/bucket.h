/* A remote sink. It must be given every published file, in order and unchanged; one may come again. */
#pragma once

#include "control/sinks/sink.h"
#include "tests/simulation/fake_disk.h"

#define BUCKET_URI "sim://bucket"

struct bucket {
    struct storage *storage; /* of the process that sends */
    size_t files_taken;      /* of the checker's */
    size_t files_excused;    /* so many may be missing, as a rescan has made their loss good */
    int64_t down_until_ns;
};

extern const struct sink_kind bucket_sink;

/* The one that BUCKET_URI names, until the next call. */
void bucket_serve(struct bucket *bucket);
/* Whether it has all that was published. */
bool bucket_is_complete(const struct bucket *self);
