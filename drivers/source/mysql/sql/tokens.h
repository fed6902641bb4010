/* Reads MySQL's SQL, in UTF-8, a token at a time. What a versioned comment holds is read as if it stood bare.
 */
#pragma once

#include "drivers/source/mysql/sql/names.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED, /* a name or a string */
    TOKEN_SIGN,
};

struct sql_tokens {
    enum token_kind kind;
    struct slice text; /* with any quotes */
    int depth;         /* of the parentheses around it */
    struct slice rest;
    uint64_t sql_mode;
};

/* It is at the first token. A copy goes on by itself. */
struct sql_tokens sql_tokens_of(struct slice sql, uint64_t sql_mode);
void sql_tokens_advance(struct sql_tokens *self);

/* `words` are keywords in capitals, or signs, with a space between them. These take all of them or none. */
bool sql_tokens_take(struct sql_tokens *self, const char *words);
bool sql_tokens_are(const struct sql_tokens *self, const char *words);
/* One of several, which have a | between them. */
bool sql_tokens_take_any(struct sql_tokens *self, const char *choices);

/* Both give empty names if something else comes. To be freed. */
char *sql_tokens_take_name(struct sql_tokens *self);
struct table_name sql_tokens_take_table(struct sql_tokens *self, const char *default_database);
