/* What a session, a check and a look-up all begin with: the server, and the source's stored state. */
#pragma once

#include "drivers/source/mysql/catalog/comparison.h"
#include "drivers/source/mysql/log/transactions.h"

/* It may not move. */
struct mysql_context {
    struct charset_server charset_server;
    const struct source_start *start;
    struct mysql_url url;
    struct sql_client client;
    struct server_settings server;
    struct charsets *charsets;
    struct mysql_catalog catalog;
    struct transactions log;
};

/* Reads the URL and the stored state, and connects to nothing. Free it either way. */
bool mysql_context_load(struct mysql_context *self, const char *url, const struct source_start *start,
                        struct source_host *host, struct error *error);
/* To a server that is fit, and that has all which the feed has read if it `continues`. */
bool mysql_context_connect(struct mysql_context *self, bool continues);
/* Free the comparison either way. */
bool mysql_context_read_tables(struct mysql_context *self, struct comparison *comparison);
void mysql_context_free(struct mysql_context *self);

/* There is a log to go on with. */
static inline bool mysql_context_has_history(const struct mysql_context *self)
{
    return self->start->catalog.length > 0 && !self->start->has_gap;
}
