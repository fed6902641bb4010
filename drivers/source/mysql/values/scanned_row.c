#include "drivers/source/mysql/values/scanned_row.h"

#include <float.h>

#include "drivers/source/mysql/values/column_printer.h"
#include "drivers/source/mysql/values/numbers.h"
#include "drivers/source/mysql/values/times.h"
#include "frontier/schema/row.h"

#define SHORT_YEAR_DIGITS 2

struct line_maker {
    VECTOR(struct column_printer) printers;
    struct print_scratch scratch;
    struct buffer text;
};

static void append_name(const char *name, struct buffer *sql)
{
    buffer_append_byte(sql, '`');
    for (; *name != '\0'; name++)
        buffer_append(sql, *name == '`' ? "``" : name, *name == '`' ? 2 : 1);
    buffer_append_byte(sql, '`');
}

void scanned_row_select(const struct mysql_columns *columns, struct buffer *sql)
{
    const char *separator = "";
    VECTOR_EACH (column, *columns) {
        if (column->is_skipped)
            continue;
        bool is_short_year = column->kind == KIND_YEAR && column->size == SHORT_YEAR_DIGITS;
        buffer_append_text(sql, separator);
        buffer_append_text(sql, is_short_year ? "YEAR(" : "");
        append_name(column->name, sql);
        buffer_append_text(sql, is_short_year ? ")" : "");
        /* A product is written with all its digits, whatever the column's own were declared to be. */
        if (column->kind == KIND_FLOAT || column->kind == KIND_DOUBLE)
            buffer_append_text(sql, " * 1e0");
        separator = ", ";
    }
}

struct line_maker *line_maker_create(const struct mysql_columns *columns, struct charsets *charsets,
                                     struct error *error)
{
    struct line_maker *self = NEW(struct line_maker);
    VECTOR_EACH (column, *columns)
        if (!column->is_skipped &&
            !column_printer_init(VECTOR_PUSH(self->printers), column, charsets, error)) {
            line_maker_destroy(self);
            return NULL;
        }
    return self;
}

void line_maker_destroy(struct line_maker *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (printer, self->printers)
        column_printer_free(printer);
    VECTOR_FREE(self->printers);
    print_scratch_free(&self->scratch);
    buffer_free(&self->text);
    free(self);
}

/* Those of ZEROFILL, and of the year 0000. */
static struct slice without_leading_zeros(struct slice number)
{
    while (UNLIKELY(number.length > 1 && number.data[0] == '0' && number.data[1] != '.'))
        number = slice_after(number, 1);
    return number;
}

/* Text that has no more digits than the type is sure to keep, and no exponent, is the shortest already. */
static uint8_t *put_real(uint8_t *out, enum mysql_kind kind, struct slice text)
{
    if (slice_equal(text, slice_of("-0", 2)))
        text = slice_after(text, 1);
    if (text.length <= (kind == KIND_FLOAT ? FLT_DIG : DBL_DIG) &&
        memchr(text.data, 'e', text.length) == NULL)
        return mempcpy(out, text.data, text.length);
    *(char *)mempcpy(out, text.data, text.length) = '\0';
    double real = strtod((const char *)out, NULL);
    return kind == KIND_FLOAT ? shortest_put_float(out, (float)real) : shortest_put_double(out, real);
}

/* These need no escapes. NULL for the other kinds. */
static uint8_t *put_plain(uint8_t *out, enum mysql_kind kind, struct slice value)
{
    switch (kind) {
    case KIND_YEAR:
        /* That is what YEAR() makes of the zero year. */
        value =
            slice_equal(value, slice_of("1900", 4)) ? slice_after(value, 3) : without_leading_zeros(value);
        return mempcpy(out, value.data, value.length);
    case KIND_INTEGER:
    case KIND_DECIMAL:
        value = without_leading_zeros(value);
        return mempcpy(out, value.data, value.length);
    case KIND_FLOAT:
    case KIND_DOUBLE:
        return put_real(out, kind, value);
    case KIND_DATETIME:
    case KIND_TIMESTAMP:
        return finish_datetime(out, mempcpy(out, value.data, value.length), kind);
    case KIND_DATE:
    case KIND_TIME:
    case KIND_UUID:
    case KIND_INET4:
    case KIND_INET6:
        return mempcpy(out, value.data, value.length);
    default:
        return NULL;
    }
}

static void append_value(struct line_maker *self, const struct column_printer *printer, struct slice value,
                         struct buffer *line)
{
    enum mysql_kind kind = printer->column.kind;
    if (printer->method == PRINT_UTF8 || kind == KIND_JSON) {
        line_put_text(line, value);
        return;
    }
    uint8_t *end = put_plain(buffer_reserve(line, value.length + NUMBER_TEXT_MAX), kind, value);
    if (end != NULL) {
        line->length = (size_t)(end - line->data);
    } else if (printer->is_binary) {
        buffer_append_byte(line, '\\'); /* to escape the one that starts it */
        column_printer_append_bytes(printer, value, &self->scratch, line);
    } else {
        self->text.length = 0;
        column_printer_append_bytes(printer, value, &self->scratch, &self->text);
        line_put_text(line, buffer_slice(&self->text));
    }
}

void line_maker_append(struct line_maker *self, char *const *values, const unsigned long *lengths,
                       struct buffer *line)
{
    for (size_t index = 0; index < self->printers.count; index++) {
        if (index > 0)
            buffer_append_byte(line, '\t');
        if (values[index] == NULL)
            buffer_append(line, "\\N", 2);
        else
            append_value(self, &self->printers.items[index], slice_of(values[index], lengths[index]), line);
    }
    buffer_append_byte(line, '\n');
}
