/* What only SHOW CREATE TABLE tells a user who may do no more than SELECT. */
#pragma once

#include "drivers/source/mysql/sql/tokens.h"

enum key_action {
    ACTION_NONE,
    ACTION_CASCADE,
    ACTION_SET_NULL,
};

struct foreign_key {
    struct text_list columns;
    struct table_name parent;
    struct text_list parent_columns;
    enum key_action on_delete;
    enum key_action on_update;
};

struct table_definition {
    VECTOR(struct foreign_key) foreign_keys; /* those with an action */
    struct text_list json_columns;           /* MariaDB's, which are text with a check */
};

struct table_definition table_definition_parse(const char *sql, const char *database);
void table_definition_free(struct table_definition *self);
