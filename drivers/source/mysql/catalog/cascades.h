/* Where foreign keys change a table's rows without the log showing it, the log does show the cause: a delete
 * or an update in one of its ancestors. */
#pragma once

#include "drivers/source/mysql/connection/client.h"
#include "drivers/source/mysql/sql/definition.h"

#define CASCADE_REMEDY "give its foreign key no CASCADE or SET NULL, use MySQL 9.6 or later on the primary"

struct cascade_cause {
    struct table_name table;
    bool on_delete;
    struct text_list columns; /* whose update is one */
};

struct cascade_causes {
    struct cascade_cause *items;
    size_t count;
};

void cascade_causes_code(struct codec *codec, struct cascade_causes *self);
void cascade_causes_free(struct cascade_causes *self);
/* Whether it watches for all that the others do. Columns can be renamed, so they are only counted. */
bool cascade_causes_cover(const struct cascade_causes *self, const struct cascade_causes *others);

/* Asks for each table's definition once. */
struct definitions {
    struct sql_client *client;
    void *tree;
};

enum definition_state {
    DEFINITION_READ,
    DEFINITION_MISSING,
    DEFINITION_DENIED,
    DEFINITION_LOCKED,
};

/* It is empty unless it was read. */
const struct table_definition *definitions_find(struct definitions *self, struct table_name table,
                                                enum definition_state *state);
void definitions_free(struct definitions *self);

/* Unless it returns DEFINITION_READ, the last cause is the ancestor that could not be read. */
enum definition_state cascade_causes_find(struct cascade_causes *self, struct definitions *definitions,
                                          struct table_name table);
