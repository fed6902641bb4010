/* The server applies no row filter while the table's schema is published too. If that began and ended between
 * two looks, neither the catalog nor the log says so. Only the rows show it, so the server is asked whether
 * they pass the filter, before their transaction ends.
 *
 * Few rows need that. Publishing a schema makes the log describe its tables again, so a check runs only from
 * a description up to what was then the end of the log. And it runs only if pg_publication_namespace has any
 * page: the slot keeps even a deleted row there until the log has been read past it. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "frontier/schema/row.h"

#define FILTER_CHECK_MEMORY 256

/* All zeros checks nothing. */
struct filter_check {
    uint64_t end;           /* transactions that commit from here on need no check */
    char *condition;        /* the filter */
    struct text_list names; /* of its columns */
    struct text_list types; /* likewise, as a cast has them */
    struct buffer rows;     /* that wait, as a list for VALUES */
    uint64_t *recent;       /* hashes of some rows that have passed, or wait */
    bool has_failed;        /* a row did not pass, or could not be checked */
};

/* When the log has described a table that has a filter. Rows that wait are checked first. */
void filter_check_begin(struct filter_check *self, struct database *database, const struct table *table);
void filter_check_add(struct filter_check *self, struct database *database, const struct layout *layout,
                      const struct value *values);
/* Whether all rows since the last call have passed. */
bool filter_check_finish(struct filter_check *self, struct database *database);
void filter_check_free(struct filter_check *self);
