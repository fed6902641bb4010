/* Converts rows to UTF-8 where the server could fail to. Many encodings leave some bytes undefined, and the
 * server stores those, but ends a stream or a COPY at the first. So rows come unconverted, and the server is
 * asked about each character once. Each byte of one that it refuses becomes U+10FF00 plus its value, which no
 * other character does, so keys stay apart. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

struct conversion {
    uint32_t character; /* its bytes */
    bool is_stand_in;
    char text[17];
};

/* All zeros is ready. */
struct transcoder {
    VECTOR(struct conversion) known; /* sorted */
    int encoding;                    /* libpq's number for it; 0 until it is needed */
    struct buffer output;
};

/* The database's encoding if rows are to come in that, or else NULL. */
const char *transcoder_encoding(const struct database *database);
/* Has a connection that will read the log use that encoding, if there is one. Gives `name` as the connection
 * must then spell it, to be freed. */
char *transcoder_prepare(struct database *database, PGconn *connection, const char *name);
/* Appends to `output`. It may query the catalog connection. */
void transcoder_append(struct transcoder *self, struct database *database, struct slice text);
void transcoder_free(struct transcoder *self);
