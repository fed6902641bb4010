/* The SQL by which a table is read in ranges of its key. A bound is a literal for each of the key's first
 * columns, so the server compares by its own collations. One without literals is no bound. */
#pragma once

#include "drivers/source/mysql/catalog/live.h"

/* It does not change once it is made. */
struct ranged_table {
    struct mysql_columns columns;
    VECTOR(uint32_t) parts; /* the columns by which it is cut; none if it can only be read whole */
    bool is_numbered;       /* its whole key is one integer */
    char *name;
    char *from;
    char *selected;
};

struct ranged_table ranged_table_of(struct table_name name, const struct table_shape *shape);
void ranged_table_free(struct ranged_table *self);

/* Takes the table's metadata lock. False if its columns are others now. */
bool ranged_table_lock(const struct ranged_table *self, struct sql_client *client);
/* The bound that lies this many rows above `lower`, or none if fewer are left. */
struct text_list ranged_table_find_bound(const struct ranged_table *self, struct sql_client *client,
                                         const struct text_list *lower, uint64_t rows);
/* The bound that lies this many numbers above, or none if that cannot be worked out. */
struct text_list ranged_table_guess_bound(const struct ranged_table *self, const struct text_list *lower,
                                          uint64_t rows);
/* For the rows above `lower`, up to and including `upper`. To be freed. */
char *ranged_table_select(const struct ranged_table *self, const struct text_list *lower,
                          const struct text_list *upper);
/* How many numbers lie between them, or 0 if that is not known. */
uint64_t ranged_table_span(const struct ranged_table *self, const struct text_list *lower,
                           const struct text_list *upper);
