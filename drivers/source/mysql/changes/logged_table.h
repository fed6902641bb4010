/* A table as its latest table map describes it, with what decodes its rows. */
#pragma once

#include "drivers/source/mysql/catalog/stored.h"
#include "drivers/source/mysql/values/row_decoder.h"

struct logged_table {
    struct mysql_table *table;
    uint64_t revision; /* of that */
    struct buffer description;
    struct layout layout;
    struct row_decoder *decoder; /* NULL if the table is not taken, or its rows cannot be decoded */
    size_t key_end;              /* the place after the key's last column */
    /* Gives only the columns whose update cascades. NULL if there are none, or they are not known. */
    struct row_decoder *watcher;
    struct text_list watched;
    uint64_t last_position; /* of the last transaction that had rows of it */
};

/* Makes it fit the description. If that shows a change which the catalog has not heard of, the table owes
 * for it. False only on the catalog's error. */
bool logged_table_update(struct logged_table *self, struct slice description, struct mysql_catalog *catalog,
                         struct charsets *charsets, bool is_mariadb);
void logged_table_free(struct logged_table *self);

static inline bool logged_table_fits(const struct logged_table *self, struct slice description)
{
    return self->revision == self->table->revision &&
           slice_equal(buffer_slice(&self->description), description);
}

/* Spoils the tables to which these rows may have cascaded. */
void logged_table_watch(const struct logged_table *self, struct binlog_rows rows,
                        struct mysql_catalog *catalog);
