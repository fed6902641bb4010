#include "tools/client/columns.h"

#include <stdarg.h>
#include <stdio.h>

#include "drivers/system/terminal.h"
#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"
#include "frontier/base/units.h"

#define COLUMNS_SHOWN_MAX 16
#define GAP 2

static char *printable(const char *format, va_list arguments)
{
    char *text = text_vformat(format, arguments);
    for (char *at = text; *at != '\0'; at++)
        memset(at, ' ', text_control_length(at));
    return text;
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = printable(format, arguments);
    va_end(arguments);
    puts(line);
    free(line);
}

void columns_add(struct columns *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *VECTOR_PUSH(self->cells) = printable(format, arguments);
    va_end(arguments);
}

struct columns columns_start(size_t count, const char *headings)
{
    struct columns self = {.count = count};
    INVARIANT(count > 0 && count <= COLUMNS_SHOWN_MAX);
    while (headings != NULL && *headings != '\0') {
        size_t length = strcspn(headings, "\t");
        columns_add(&self, "%.*s", (int)length, headings);
        headings += length + (headings[length] == '\t');
    }
    return self;
}

static size_t width_of(const char *text)
{
    size_t characters = 0;
    for (; *text != '\0'; text++)
        characters += ((uint8_t)*text & 0xc0) != 0x80;
    return characters;
}

void columns_print(struct columns *self)
{
    size_t widths[COLUMNS_SHOWN_MAX] = {0};
    for (size_t index = 0; index < self->cells.count; index++)
        widths[index % self->count] =
            GREATER(widths[index % self->count], width_of(self->cells.items[index]));
    for (size_t index = 0; index < self->cells.count; index++) {
        const char *cell = self->cells.items[index];
        if ((index + 1) % self->count == 0)
            puts(cell);
        else
            printf("%s%*s", cell, (int)(widths[index % self->count] - width_of(cell) + GAP), "");
    }
    text_list_free(&self->cells);
}

static void add_or_dash(struct columns *self, const char *text)
{
    columns_add(self, "%s", text[0] != '\0' ? text : "-");
}

void columns_add_text(struct columns *self, const json_t *object, const char *field)
{
    add_or_dash(self, field_text(object, field));
}

void columns_add_list(struct columns *self, const json_t *object, const char *field)
{
    struct buffer list = {0};
    EACH_ELEMENT (item, json_object_get(object, field))
        buffer_printf(&list, "%s%s", list.length > 0 ? ", " : "",
                      json_is_string(item) ? json_string_value(item) : "");
    add_or_dash(self, buffer_text(&list));
    buffer_free(&list);
}

void columns_add_count(struct columns *self, const json_t *object, const char *field)
{
    char text[UNITS_TEXT_SIZE];
    const json_t *value = json_object_get(object, field);
    add_or_dash(self, json_is_integer(value) ? format_count((uint64_t)json_integer_value(value), text) : "");
}

void columns_add_size(struct columns *self, const json_t *object, const char *field)
{
    char text[UNITS_TEXT_SIZE];
    const json_t *value = json_object_get(object, field);
    add_or_dash(self, json_is_integer(value) ? format_size((uint64_t)json_integer_value(value), text) : "");
}

void columns_add_percent(struct columns *self, const json_t *object, const char *field)
{
    const json_t *value = json_object_get(object, field);
    if (json_is_number(value))
        columns_add(self, "%d%%", (int)(100 * json_number_value(value) + 0.5));
    else
        add_or_dash(self, "");
}

void columns_add_seconds(struct columns *self, const json_t *object, const char *field)
{
    char text[UNITS_TEXT_SIZE];
    const json_t *value = json_object_get(object, field);
    add_or_dash(self, json_is_number(value)
                          ? format_duration((int64_t)(json_number_value(value) * (double)SECOND), text)
                          : "");
}

void columns_add_time(struct columns *self, const json_t *object, const char *field)
{
    char text[TIMESTAMP_TEXT_SIZE];
    struct timestamp time;
    add_or_dash(
        self, timestamp_parse(field_text(object, field), &time) ? timestamp_format_iso(time.wall, text) : "");
}
