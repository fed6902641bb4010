/* The names of tables, whose case counts, and of columns, whose case does not. */
#pragma once

#include "frontier/base/codec.h"

struct table_name {
    char *database;
    char *name;
};

static inline bool table_name_equal(struct table_name a, struct table_name b)
{
    return strcmp(a.name, b.name) == 0 && strcmp(a.database, b.database) == 0;
}

/* For sorting and searching whatever starts with a name. */
int table_name_compare(const void *a, const void *b);
struct table_name table_name_copy(struct table_name name);
void table_name_code(struct codec *codec, struct table_name *self);
void table_name_free(struct table_name *self);

/* To lower case, for all of Unicode. It may move the text. */
void name_fold(char **name);
bool column_name_equal(const char *a, const char *b);
