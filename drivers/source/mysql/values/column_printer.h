/* The text of one column's values, from the bytes in which they are stored. */
#pragma once

#include "drivers/source/mysql/binlog/inflate.h"
#include "drivers/source/mysql/values/column.h"

/* The commonest values are printed in the decoder's own loop. */
enum print_method {
    PRINT_SIGNED,
    PRINT_UNSIGNED,
    PRINT_UTF8,
    PRINT_DECIMAL,
    PRINT_TIME,
    PRINT_OTHER,
};

struct column_printer {
    enum print_method method;
    uint8_t prefix_size; /* of the length that comes before a value in the log; 0 if all have `fixed_size` */
    uint8_t fixed_size;
    bool is_binary;
    const struct charset *charset;
    struct mysql_column column;
};

/* All zeros is ready. */
struct print_scratch {
    struct inflater inflater;
    struct buffer text;
    struct buffer closers;
};

/* Copies the column. Free the printer either way. */
bool column_printer_init(struct column_printer *self, const struct mysql_column *column,
                         struct charsets *charsets, struct error *error);
void column_printer_free(struct column_printer *self);
void print_scratch_free(struct print_scratch *scratch);

/* For PRINT_OTHER: appends the text of a value as the log has it, without its length. False if it is
 * malformed. */
bool column_printer_append(const struct column_printer *self, struct slice stored,
                           struct print_scratch *scratch, struct buffer *text);
/* The same for a string, a BIT, a geometry or a VECTOR as a SELECT gives it. */
bool column_printer_append_bytes(const struct column_printer *self, struct slice bytes,
                                 struct print_scratch *scratch, struct buffer *text);
