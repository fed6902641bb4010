/* Typed values and changes, as the JSON format writes them. */
#pragma once

#include <stdio.h>

#include "dataplane/format/parquet/change_file.h"

/* To be freed. What printing needs to know of a column besides its field, as text that can be stored. */
char *column_form(const struct column *column);

/* It copies both. NULL if the form is malformed. With NULL for a form, it goes by the field alone. */
struct value_printer *value_printer_create(const struct parquet_field *field, const char *form);
/* Appends the JSON of a value, or of `exact` if that is not null. */
void value_printer_append(struct value_printer *self, struct slice value, struct slice exact,
                          struct buffer *json);
/* It takes NULL. */
void value_printer_destroy(struct value_printer *self);

/* The file must outlive it. NULL if a shape is malformed. */
struct change_printer *change_printer_create(const struct change_file *file);
/* Appends the wrapped line, with its end. */
void change_printer_append(struct change_printer *self, const struct typed_change *change,
                           struct buffer *json);
/* It takes NULL. */
void change_printer_destroy(struct change_printer *self);

/* See format_reader's open_lines. */
FILE *change_lines_open(FILE *file, const char *name);
