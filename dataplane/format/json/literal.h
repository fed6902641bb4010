/* The JSON of PostgreSQL's nested literals: arrays, composites, vectors, hstore and geometries. */
#pragma once

#include "dataplane/format/json/shape.h"
#include "dataplane/format/json/text.h"

struct literal_encoder {
    const struct text_routines *text;
    struct buffer unquoted[SHAPE_DEPTH_MAX + 1]; /* one for each level, kept between values */
};

/* Appends one value of any shape. A literal that does not fit its shape is kept whole, as a string. */
void literal_append(struct literal_encoder *self, const struct shape *shape, struct slice literal,
                    struct buffer *json);
/* Frees its buffers. It stays usable. */
void literal_encoder_trim(struct literal_encoder *self);
