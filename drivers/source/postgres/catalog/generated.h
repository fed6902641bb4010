/* Generated columns. From 18 on the server can send the stored ones, for all of a publication's tables or for
 * none. It fails the UPDATEs of a published table whose identity has one that is not sent. So the feed's own
 * publication sends them once a table needs that, and the feed takes those that nobody asked for out again.
 */
#pragma once

#include "drivers/source/postgres/catalog/facts.h"
#include "drivers/source/postgres/catalog/relation_rows.h"

#define GENERATED_VERSION 180000

/* Whether the table has one that the feed takes, or that is in an identity. */
bool generated_must_be_sent(const struct relation_row *relation);
/* That the log may have a column of this name which the feed leaves out. */
uint64_t fact_of_unwanted(const char *name);
