/* What a column's values are, in words that belong to no source and no format. */
#pragma once

#include "frontier/base/codec.h"

#define TYPE_DEPTH_MAX 64

/* These numbers are on the wire. */
enum type_kind {
    TYPE_UNKNOWN, /* the source's relay is too old to say */
    TYPE_STRING,  /* also whatever has no kind of its own */
    TYPE_BOOLEAN,
    TYPE_INTEGER,  /* precision: its bits */
    TYPE_UNSIGNED, /* likewise */
    TYPE_FLOAT,    /* likewise */
    TYPE_DECIMAL,  /* precision: its digits, or 0 for any; the scale may be negative, or above that */
    TYPE_BINARY,
    TYPE_UUID,
    TYPE_JSON,
    TYPE_DATE,
    TYPE_TIME,        /* precision: the digits after the second */
    TYPE_TIMESTAMP,   /* likewise */
    TYPE_TIMESTAMPTZ, /* likewise */
    TYPE_INTERVAL,    /* likewise */
    TYPE_LIST,        /* one child */
    TYPE_STRUCT,      /* a child for each field */
    TYPE_MAP,         /* two children: the key and the value */
};

/* How a value is written in the text that a source hands over. These numbers are on the wire too. */
enum spelling {
    SPELLING_PLAIN,       /* as SQL writes it; a boolean is t or f */
    SPELLING_HEX,         /* \x00ff */
    SPELLING_BASE64,      /* AP8= */
    SPELLING_BRACES,      /* {1,NULL,"a b"}, with the type's delimiter; they may nest, and follow bounds */
    SPELLING_SPACES,      /* 1 2 3 */
    SPELLING_PARENTHESES, /* (1,,"a b") */
    SPELLING_ARROWS,      /* "a"=>"1", "b"=>NULL */
    SPELLING_CLOCK,       /* an interval as -100:00:00.50, with as many decimals as its precision */
    SPELLING_SHORTEST,    /* a float as shortest_put_double writes it */
};

/* A value may not fit its type: a decimal can be NaN, a date's month or day can be 0, and a replayed row can
 * be older than its type. */
struct data_type {
    enum type_kind kind;
    enum spelling spelling;
    uint8_t delimiter;
    uint32_t precision;
    int32_t scale;
    VECTOR(struct child_type) children;
};

struct child_type {
    char *name;
    struct data_type type;
};

/* Takes over the child. */
void data_type_add_child(struct data_type *type, const char *name, struct data_type child);
struct data_type data_type_copy(const struct data_type *type);
void data_type_code(struct codec *codec, struct data_type *type);
void data_type_free(struct data_type *type);
/* As SQL might write it, such as list<element decimal(10,2)>. */
void data_type_describe(const struct data_type *type, struct buffer *text);
