#include "dataplane/format/format.h"

const struct format *format_of(const struct file_format *files)
{
    const struct format *const *format = formats;
    while (*format != NULL && (*format)->number != files->number)
        format++;
    return *format;
}

const struct format *format_of_file(const struct file_name *name)
{
    const struct format *const *format = formats;
    while (*format != NULL &&
           !slice_equal(name->suffix, slice_of((*format)->suffix, strlen((*format)->suffix))))
        format++;
    return *format;
}

const char *format_parse_path(const char *path, struct file_name *name)
{
    const char *fault = file_name_parse(path, name);
    return fault == NULL && !name->is_resolved && format_of_file(name) == NULL ? NOT_A_FILE_NAME : fault;
}
