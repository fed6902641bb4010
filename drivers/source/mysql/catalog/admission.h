/* Holds a session's settings against the stored catalog, and against the server's tables. */
#pragma once

#include "drivers/source/mysql/catalog/comparison.h"

/* Refuses what is newly asked for and cannot be had, and warns of what is doubtful. Then it records what the
 * settings cost: tables that leave, rescans, and new rules. The first comparison has yet to be applied. */
bool mysql_catalog_admit(struct mysql_catalog *self, struct comparison *first,
                         const struct source_start *start);
