/* Turns the row images of the log into tuples (frontier/schema/row.h). */
#pragma once

#include "drivers/source/mysql/binlog/event.h"
#include "drivers/source/mysql/values/column.h"

/* The columns are a table map's, and are copied. The character sets must outlive it. NULL on failure. */
struct row_decoder *row_decoder_create(const struct mysql_columns *columns, struct charsets *charsets,
                                       struct error *error);
void row_decoder_destroy(struct row_decoder *self);

/* Says that only these columns of an update's old row are wanted, by their places in the tuple. The others
 * are then null, which saves nearly half of the work. A count of 0 means all, as at first. */
void row_decoder_narrow_old_rows(struct row_decoder *self, const uint32_t *places, size_t count);

/* Takes one change off the front of `rows->images`, which is not empty and lacks no columns. It replaces the
 * contents of both buffers, and leaves empty the one that the operation does not have. A failure is an
 * ERROR_UNREADABLE that names the column, and quotes no value. */
bool row_decoder_take(struct row_decoder *self, struct binlog_rows *rows, struct buffer *old_row,
                      struct buffer *new_row, struct error *error);
