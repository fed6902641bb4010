/* A server's character sets, and their conversion to UTF-8.
 * iconv maps several of them otherwise than the server does, so the server is asked for its own table of each
 * set, once, when that is first needed. Unicode's encodings need none. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

struct charset_server {
    /* Runs a SELECT of one column, which is ASCII and never null, and appends the values of all its rows. */
    bool (*ask)(struct charset_server *self, const char *sql, struct buffer *answer, struct error *error);
};

struct charset;

/* The server must outlive them. They belong to one thread, but a `struct charset` never changes. */
struct charsets *charsets_create(struct charset_server *server, bool is_mariadb);
void charsets_destroy(struct charsets *self);

/* These may ask the server, and give NULL on failure. The first gives a name such as utf8mb4 or binary. */
const char *charsets_name_of_collation(struct charsets *self, uint32_t collation, struct error *error);
const struct charset *charsets_find(struct charsets *self, const char *name, struct error *error);

/* A byte of text becomes at most this many of UTF-8. */
#define CHARSET_EXPANSION_MAX 3

bool charset_is_utf8(const struct charset *charset);
/* What is no character of the set becomes a question mark, as it does on the server. */
uint8_t *charset_put(const struct charset *charset, uint8_t *out, struct slice text);
void charset_append(const struct charset *charset, struct slice text, struct buffer *utf8);
