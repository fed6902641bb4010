/* Aligned text on standard output, from the control socket's answers. No cell can steer the terminal. */
#pragma once

#include "control/api/json_fields.h"

struct columns {
    size_t count;
    struct text_list cells;
};

/* The headings are separated by tabs. With `count` they may be NULL. */
struct columns columns_start(size_t count, const char *headings);
void columns_add(struct columns *self, const char *format, ...) PRINTF_LIKE(2);
/* Prints it, and frees it. */
void columns_print(struct columns *self);

/* Each adds a field of an object, or "-" if that is missing, null or empty. */
void columns_add_text(struct columns *self, const json_t *object, const char *field);
void columns_add_list(struct columns *self, const json_t *object, const char *field);
void columns_add_count(struct columns *self, const json_t *object, const char *field);
void columns_add_size(struct columns *self, const json_t *object, const char *field);
void columns_add_percent(struct columns *self, const json_t *object, const char *field); /* of a share */
void columns_add_seconds(struct columns *self, const json_t *object, const char *field);
void columns_add_time(struct columns *self, const json_t *object, const char *field);

/* One line, just as safe. */
void print_line(const char *format, ...) PRINTF_LIKE(1);
