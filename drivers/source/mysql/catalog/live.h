/* The tables that the server has now. No snapshot holds for its catalog, so a reading comes with the
 * transactions that it is sure to show, and with those that it may show. */
#pragma once

#include "drivers/source/mysql/catalog/cascades.h"
#include "drivers/source/mysql/catalog/selection.h"
#include "drivers/source/mysql/connection/settings.h"
#include "drivers/source/mysql/values/column.h"

struct table_shape {
    struct mysql_columns columns;
    /* By column: a digest of what else decides its values: its expression, AUTO_INCREMENT, the digits of a
     * float, and UNSIGNED for what is no integer. */
    VECTOR(uint64_t) formulas;
    VECTOR(uint32_t) key;
    char *key_index;
    uint32_t ordered_parts; /* of the key, from its first, by whose whole values the index is in one order */
};

void table_shape_code(struct codec *codec, struct table_shape *self);
void table_shape_free(struct table_shape *self);

/* When a table was made or last altered, by one server's own record. Zeros if that is not known. */
struct making {
    uint64_t server;
    uint64_t time; /* a digest */
};

struct live_table {
    struct table_name name;
    struct table_shape shape;
    struct making making;
    struct cascade_causes causes;
    bool has_unknown_causes; /* as some ancestor could not be read */
    struct buffer obstacles; /* a line for each, with its remedy */
    bool is_unread;          /* DDL or a load had it locked */
    struct text_list key_candidates;
};

struct live_tables {
    VECTOR(struct live_table) tables; /* those that are chosen, in the order of their names */
    struct text_list work_tables;     /* that are passed over */
    bool has_home;
    bool logs_cascades; /* in what this server runs itself */
    struct gtid_set shown;
    struct gtid_set maybe_shown;
};

/* It shows at least `given`. Free it either way. */
bool live_tables_read(struct live_tables *self, struct sql_client *client, const struct table_choice *choice,
                      const struct server_settings *settings, const struct gtid_set *given);
/* NULL if it is not there. */
struct live_table *live_tables_find(const struct live_tables *self, struct table_name name);
void live_tables_free(struct live_tables *self);

/* For a table that a dump may still be filling: it counts as unread while it is locked. */
void live_table_probe(struct live_table *self, struct sql_client *client);
/* Appends a line that names the table. Each format has to end in a remedy. */
void live_table_obstruct(struct live_table *self, const char *format, ...) PRINTF_LIKE(2);
