/* A server's character sets, and its collations' numbers.
 * iconv maps several of them otherwise than the server does, so the server is asked for its own table of each
 * set, once, when that is first needed. Unicode's encodings need none. */
#pragma once

#include "drivers/source/mysql/values/charset.h"
#include "frontier/base/error.h"

struct charset_server {
    /* Runs a SELECT of one column, which is ASCII and never null, and appends the values of all its rows. */
    bool (*ask)(struct charset_server *self, const char *sql, struct buffer *answer, struct error *error);
};

/* The server must outlive them. They belong to one thread, but a `struct charset` never changes. */
struct charsets *charsets_create(struct charset_server *server, bool is_mariadb);
void charsets_destroy(struct charsets *self);

/* These may ask the server, and give NULL on failure. The first gives a name such as utf8mb4 or binary. */
const char *charsets_name_of_collation(struct charsets *self, uint32_t id, struct error *error);
const struct charset *charsets_find(struct charsets *self, const char *name, struct error *error);
