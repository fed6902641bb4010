/* Unpacks one of MySQL's compressed transactions, an event at a time. */
#pragma once

#include "drivers/source/mysql/binlog/framer.h"

/* All zeros is ready. */
struct payload {
    struct ZSTD_DCtx_s *zstd;
    bool is_compressed;
    bool is_inside_frame;
    struct slice input;  /* the caller sets it again after PAYLOAD_NEEDS_BYTES */
    uint64_t bytes_owed; /* of those that it says it unpacks to */
    struct buffer window;
    struct framer framer;
};

enum payload_step {
    PAYLOAD_GAVE_EVENT,
    PAYLOAD_NEEDS_BYTES,
    PAYLOAD_MALFORMED,
};

/* `start` is the first piece of a body of `length` bytes, and has at least its fields. False if those are
 * malformed, or name an unknown compression. */
bool payload_open(struct payload *self, struct slice start, uint64_t length);
/* The events have no checksums. Each is valid until the next call. */
enum payload_step payload_next(struct payload *self, struct slice *event);
/* After its last bytes: whether it ended where it should. */
bool payload_is_complete(const struct payload *self);
void payload_free(struct payload *self);
