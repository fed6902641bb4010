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

bool format_has_header(const struct file_format *files)
{
    const struct format *format = format_of(files);
    return format != NULL && format->reader.has_header != NULL && format->reader.has_header(files);
}

bool format_refuse(const struct format *format, const char *command, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "`tidemark %s` cannot read format=%s; use a program that reads %s files", command,
                     format->name, format->suffix);
}

static const char *describe_names(void)
{
    static _Thread_local char text[512];
    struct buffer suffixes = {0};
    for (const struct format *const *format = formats; *format != NULL; format++)
        if (strstr(buffer_text(&suffixes), (*format)->suffix) == NULL)
            buffer_printf(&suffixes, "%s%s", format != formats ? ", or " : "", (*format)->suffix);
    snprintf(text, sizeof text, "%s%s, with or without .gz or .zst", file_name_wrong_form,
             buffer_text(&suffixes));
    buffer_free(&suffixes);
    return text;
}

const char *format_parse_path(const char *path, struct file_name *name)
{
    const char *fault = file_name_parse(path, name);
    bool has_other_suffix = fault == NULL && !name->is_resolved && format_of_file(name) == NULL;
    return has_other_suffix || fault == file_name_wrong_form ? describe_names() : fault;
}
