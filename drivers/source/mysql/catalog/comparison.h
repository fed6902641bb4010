/* Brings the catalog in line with the server's catalog, once the log has reached what that shows. */
#pragma once

#include "drivers/source/mysql/catalog/stored.h"

struct comparison {
    struct live_tables live;
    /* Keys of the tables, and of the databases with no table's name, that the log has changed in transactions
     * which the reading may not show. They are left for the next. */
    struct text_list overtaken;
    bool skips_scans; /* of tables that the feed has never had */
    bool follows_gap; /* so a table that is missing was dropped, and the sink may have rows of any */
};

/* It takes the tables' shapes out of the reading. A tick must store the result. */
void comparison_apply(struct comparison *self, struct mysql_catalog *catalog);
void comparison_note_change(struct comparison *self, struct table_name name);
/* A load outside the log would go on unseen after a scan. So a new table waits while it is locked. */
void comparison_look_for_loads(struct comparison *self, const struct mysql_catalog *catalog,
                               struct sql_client *client);
void comparison_free(struct comparison *self);
/* Adds the obstacles that come of the feed's own rules. */
void comparison_judge_keys(struct comparison *self, const struct mysql_catalog *catalog);
