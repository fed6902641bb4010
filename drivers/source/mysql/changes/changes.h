/* Turns a transaction's events into the source's: rows into changes, and statements into truncates and debts.
 * Each row and each TRUNCATE of a table that is taken counts, even if it is left out. Nothing else does. */
#pragma once

#include "drivers/source/mysql/catalog/comparison.h"
#include "drivers/source/mysql/changes/logged_table.h"
#include "drivers/source/mysql/log/transactions.h"

struct mapped_table {
    uint64_t table_id;
    struct logged_table *logged; /* NULL if it does not matter */
};

struct changes {
    struct transactions *log;
    struct mysql_catalog *catalog;
    struct charsets *charsets;
    const struct server_settings *server;
    struct comparison *comparison; /* the one that is pending, or NULL */
    bool replays_other_server;     /* than the one that gave what the sink has */
    bool has_yielded;              /* it gave EVENT_NONE with more to do */

    VECTOR(struct logged_table *) tables; /* by id */
    VECTOR(struct mapped_table) maps;     /* its first `map_count` are the present statement's */
    size_t map_count;
    struct binlog_rows rows; /* what is left of them */
    struct logged_table *rows_table;
    struct buffer old_row;
    struct buffer new_row;
    bool has_warned_of_statements;
};

/* Within a transaction. After EVENT_COMMIT, which has no fields yet, the catalog may have to be stored
 * first.
 */
enum source_event_kind changes_next(struct changes *self, struct source_event *event);
/* Between transactions, for STEP_LOSS. */
void changes_take_loss(struct changes *self);
void changes_free(struct changes *self);
