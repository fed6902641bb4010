/* The column rules, as they bear on a table that the log describes. That may lie anywhere between the stored
 * catalog and the live one, with any renames on the way.
 *
 * A logged column is treated by the rules that match its name, and by those of each column that it may be. If
 * that leaves a doubt, it is left out, and its table gets a gap. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "drivers/source/postgres/log/pgoutput.h"

struct logged_rules {
    struct followed_rules *rules;
    struct database *database;
    bool has_news; /* the rules or a table have changed, which must be stored before the next row is given */
};

struct logged_table {
    struct table *table;
    struct layout *layout;
    const char *schema; /* these two as the log has them */
    const char *name;
    uint32_t xid; /* of the transaction that is being read */
};

/* Gives the layout's columns their treatments. False if its changes cannot be shown at all. */
bool logged_rules_treat(struct logged_rules *self, struct logged_table logged);
/* For a table that the feed does not take yet: has the rules catch the columns that this message names. */
void logged_rules_catch(struct logged_rules *self, struct pgoutput_message description, uint32_t xid);
/* The log has a change of a partition that no catalog may ever show under this root. Returns whether the
 * root's rules have changed by it. */
bool logged_rules_share(struct logged_rules *self, uint32_t root, uint32_t leaf);
