#include "dataplane/format/encoder.h"

void workspace_trim(struct workspace *self)
{
    buffer_free(&self->unescaped);
    buffer_free(&self->line);
    for (const struct format *const *format = formats; *format != NULL; format++)
        if ((*format)->trim != NULL && self->of_format[(*format)->number] != NULL)
            (*format)->trim(self->of_format[(*format)->number]);
}

void workspace_free(struct workspace *self)
{
    workspace_trim(self);
    for (size_t number = 0; number < FORMAT_NUMBERS; number++) {
        free(self->of_format[number]);
        self->of_format[number] = NULL;
    }
}
