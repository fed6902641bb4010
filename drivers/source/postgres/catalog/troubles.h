/* What is wrong with a table's rows, which no catalog shows. A scan or the log finds it. It is stored, and
 * counts as an obstacle until the table has been read through without it; see session/checkup.h. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"
#include "frontier/schema/row.h"

struct trouble {
    uint32_t oid;
    char *finding;   /* a line that names the table and the remedy */
    bool is_current; /* it was seen in the table's rows during this session; not stored */
};

struct troubles {
    struct trouble *items;
    size_t count;
};

void troubles_code(struct codec *codec, struct troubles *self);
struct troubles troubles_copy(const struct troubles *self);
void troubles_free(struct troubles *self);
struct trouble *troubles_find(const struct troubles *self, uint32_t oid);
/* Takes over the finding. A table's first stands; returns whether this is it. */
bool troubles_add(struct troubles *self, struct trouble trouble);
void troubles_remove(struct troubles *self, uint32_t oid);

/* Whether the error of a query that read just one table is that table's own. */
bool trouble_is_own(const struct database *database);
/* Whether some session has a lock that keeps the table from being published. */
bool trouble_is_locked(struct database *database, uint32_t oid);
/* These give a finding. The first is for such an error, which it clears. */
char *trouble_of_error(struct database *database, const char *sql_name);
char *trouble_of_lock(const char *sql_name);
char *trouble_of_size(const char *sql_name, const struct layout *layout, const struct value *row,
                      size_t size);
