/* One description of a format serves to write it and to read it, so the two cannot drift apart.
 * Integers are little-endian. A read past the end sets `failed` and yields zeros and empty texts, so a
 * caller checks once, at the end. Reading fills a zeroed structure, which the caller frees either way. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/span.h"
#include "frontier/base/timestamp.h"

struct codec {
    struct buffer *output; /* NULL when reading */
    struct slice input;
    bool failed;
    bool skips_unknown; /* fields; otherwise one fails the read, and sets the next */
    bool met_unknown;
};

struct codec codec_writer(struct buffer *output);
struct codec codec_reader(struct slice input);
/* True if all of the input was read, and nothing was missing. */
bool codec_finished(const struct codec *codec);

void codec_bool(struct codec *codec, bool *value);
void codec_u8(struct codec *codec, uint8_t *value);
void codec_u32(struct codec *codec, uint32_t *value);
void codec_u64(struct codec *codec, uint64_t *value);
void codec_i64(struct codec *codec, int64_t *value);
void codec_text(struct codec *codec, char **text); /* NULL is written as "" */
void codec_buffer(struct codec *codec, struct buffer *bytes);
void codec_text_list(struct codec *codec, struct text_list *list);
void codec_timestamp(struct codec *codec, struct timestamp *time);
void codec_span(struct codec *codec, struct span *span);
void codec_span_set(struct codec *codec, struct span_set *set);

/* An enum whose values run from 0 to `last`. */
#define CODEC_ENUM(codec, field, last) ((field) = (__typeof__(field))codec_small(codec, field, last))
unsigned codec_small(struct codec *codec, unsigned value, unsigned last);

/* Codes a vector's count, then loops over its items. Each item must take at least one byte. */
#define CODEC_EACH(codec, item, vector)                                                                \
    for (size_t item##_index = 0, item##_count = codec_count(codec, (vector).count);                   \
         item##_index < item##_count && !(codec)->failed; item##_index++)                              \
        for (__typeof__((vector).items) item = (codec)->output != NULL ? &(vector).items[item##_index] \
                                                                       : VECTOR_PUSH(vector);          \
             (item) != NULL; (item) = NULL)
size_t codec_count(struct codec *codec, size_t count);

/* A format grows by tagged fields: each is its tag:8, its length:32 and its body, in rising order of tags,
 * and codec_end_fields follows the last. The block runs if the field is present, or is found. */
#define CODEC_FIELD(codec, tag, is_present)                                                    \
    for (struct codec_field field_ = codec_open_field(codec, tag, is_present); field_.is_open; \
         codec_close_field(codec, &field_))

struct codec_field {
    bool is_open;
    size_t body_offset; /* when writing */
    struct slice rest;  /* when reading */
};

struct codec_field codec_open_field(struct codec *codec, uint8_t tag, bool is_present);
void codec_close_field(struct codec *codec, struct codec_field *field);
void codec_end_fields(struct codec *codec);
