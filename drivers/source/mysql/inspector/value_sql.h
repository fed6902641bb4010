/* The SQL by which the server itself writes a value as a feed must have it. */
#pragma once

#include "drivers/source/mysql/values/column.h"

/* How the text that the server gives becomes JSON. */
enum value_finish {
    FINISH_NONE,
    FINISH_FLOAT, /* it has a double's digits */
    FINISH_DOUBLE,
    FINISH_VECTOR, /* it is the hex of 32-bit floats */
};

/* To be freed. A hashed column becomes a string with its text in hex. */
char *value_sql(const struct mysql_column *column, bool is_hashed, enum value_finish *finish);
void value_finish(enum value_finish finish, bool is_hashed, const char *text, struct buffer *json);
/* For a text that was not written by the server. */
void value_append_text(struct slice text, bool is_hashed, struct buffer *json);
