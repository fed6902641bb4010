/* A strict JSON reader that reduces values to digests, which are equal for equal JSON.
 * Libraries that build a tree will not do: rows hold numbers of any length, \u0000, lone surrogates,
 * repeated names and any depth of nesting.
 *
 * After a fault the input seems to be at its end, so every loop stops, and a caller checks once. */
#pragma once

#include "frontier/base/bytes.h"

struct digest {
    uint64_t low;
    uint64_t high;
};

/* All zeros is ready for parser_begin. */
struct parser {
    const uint8_t *at;
    const uint8_t *end;
    const char *fault; /* the first */
    struct buffer text;
    struct buffer containers; /* those that are open */
    struct buffer members;    /* of the objects among them */
};

void parser_begin(struct parser *self, struct slice input);
/* True if there was no fault, and only white space is left. */
bool parser_finish(struct parser *self);
void parser_free(struct parser *self);
void parser_fail(struct parser *self, const char *fault);

/* The first byte of the next token, or 0. */
uint8_t parser_peek(struct parser *self);
/* These two return whether an item follows: `opener` is [ or {, and `closer` its match. */
bool parser_enter(struct parser *self, char opener);
bool parser_more(struct parser *self, char closer);
/* Decoded, and valid until the next call. */
struct slice parser_string(struct parser *self);
/* The same, and takes the colon. */
struct slice parser_name(struct parser *self);
struct digest parser_value(struct parser *self);
/* The same, but gives the value as it is written. */
struct slice parser_value_text(struct parser *self);

struct digest digest_of(const void *data, size_t length, uint64_t seed);
int digest_compare(struct digest a, struct digest b);

/* The length of the UTF-8 character that starts a text, or 0 if that is not one. */
size_t utf8_length(struct slice text);

static inline struct slice slice_of_text(const char *text)
{
    return slice_of(text, strlen(text));
}

/* To be freed. */
static inline char *text_of_slice(struct slice slice)
{
    return text_format("%.*s", (int)slice.length, slice.length > 0 ? (const char *)slice.data : "");
}

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
