/* A column may be made under a rule's name and be renamed before the feed has seen it. The log shows that
 * only if a row was written in between, and the table was published. The catalog keeps no former name, but a
 * column's version often shows whether it was altered after it was made.
 *
 * So each column is judged once, when it is first seen. One that is in doubt is left out until a rule catches
 * it, or the option public_columns names it. */
#pragma once

#include "drivers/source/postgres/catalog/followed_rules.h"
#include "drivers/source/postgres/catalog/relation_rows.h"

/* Those of one table. Returns whether a rule has caught any, or any is in doubt. */
bool new_columns_judge_table(struct followed_rules *rules, struct database *database, uint32_t oid);
/* Those of all. It also ends the doubts that public_columns settles. */
void new_columns_judge(struct followed_rules *rules, const struct relation_rows *rows,
                       struct database *database, PGconn *connection);
