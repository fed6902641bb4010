/* What a statement in the log does to tables. It is read only as far as that takes: new types and keys are
 * learned from table maps and from the catalog. A statement that is not known counts as a write. */
#pragma once

#include "drivers/source/mysql/sql/tokens.h"

enum effect_kind {
    EFFECT_CREATE,
    EFFECT_DROP,
    EFFECT_DROP_DATABASE,
    EFFECT_RENAME, /* to `target` */
    EFFECT_TRUNCATE,
    EFFECT_ALTER, /* in a way that changes no row, or also in ways that further effects name */
    EFFECT_CHANGE_ROWS,
    EFFECT_CONVERT, /* all its text, to another character set */
    EFFECT_ADD_CASCADE,
    EFFECT_ADD_COLUMN,
    EFFECT_DROP_COLUMN,
    EFFECT_CHANGE_COLUMN, /* its name to `new_column`, and its type if it `redefines` */
    EFFECT_GRANT,         /* privileges have changed; it has no table */
    /* Rows were changed in statement format. There is one for each database that it may write in. */
    EFFECT_WRITE,
};

struct effect {
    enum effect_kind kind;
    struct table_name table;
    struct table_name target;
    char *column;
    char *new_column;
    bool redefines;
    bool fills;          /* the new column may have other values than null */
    bool is_conditional; /* IF NOT EXISTS */
};

struct effects {
    struct effect *items;
    size_t count;
};

/* Those on columns come first, and name them as they were before the statement. */
struct effects statement_effects(struct slice sql, uint64_t sql_mode, const char *default_database);
/* For a server whose tables and databases have names in lower case. */
void effects_fold_names(struct effects *self);
void effects_free(struct effects *self);
