/* How a scan reads rows, so that its lines (frontier/schema/row.h) have the same values as the log's tuples.
 * It uses the text protocol. Text comes as it is stored, and is converted here as the log's is. */
#pragma once

#include "drivers/source/mysql/values/column.h"

/* A scan's connection runs this first. Its statements are in utf8mb4. */
#define SCAN_SETTINGS_SQL "SET time_zone = '+00:00', sql_mode = '', character_set_results = binary"

/* Appends what to SELECT: an expression for each column that is not skipped, with commas between. */
void scanned_row_select(const struct mysql_columns *columns, struct buffer *sql);

/* The character sets must outlive it. After this it may move to another thread. NULL on failure. */
struct line_maker *line_maker_create(const struct mysql_columns *columns, struct charsets *charsets,
                                     struct error *error);
void line_maker_destroy(struct line_maker *self);
/* Appends the line of a row as mysql_fetch_row and mysql_fetch_lengths give it: a null is NULL. */
void line_maker_append(struct line_maker *self, char *const *values, const unsigned long *lengths,
                       struct buffer *line);
